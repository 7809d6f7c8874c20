#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "common/model/sample.h"

namespace gapless {

// Ways in which samples reach a store.
enum class Arrival : uint8_t {
  kRows,     // One scrape at a time.
  kSeries,   // One series' whole history at a time.
  kTargets,  // Rows whose neighbouring samples belong to targets with times of their own.
  kShards,   // Each row in pieces, with a series always in the same piece.
  kSubsets,  // Each row in pieces that are drawn anew.
};

// Series with values at the same times. The methods below are for series that have every row.
struct Trace {
  struct Series {
    std::string name;  // As in Prometheus's text format, with its labels.
    SeriesRef ref;     // Charts count from 0.
    std::vector<uint64_t> values;
    size_t first_row = 0;

    size_t end_row() const { return first_row + values.size(); }
  };

  std::vector<Time> times;
  std::vector<Series> series;

  size_t samples() const { return times.size() * series.size(); }
  std::vector<Sample> Row(size_t row) const;
  std::vector<std::vector<Sample>> Batches(Arrival arrival) const;
  std::vector<Columns> Charts() const;
};

// tests/data/host-1s.csv.xz: 1,800 scrapes of node_exporter and Prometheus, one second apart.
const Trace& RecordedTrace();

// A longer and wider trace at an exact interval. Each series is made of random 20 s pieces of a
// recorded one or, for a counter, of its increments. A longer interval sees the same machine less
// often, so its values differ more. The recorded charts repeat.
Trace MakeBacklog(size_t series, size_t rows, size_t interval_seconds = 1);

// The values of one such series, made from `recorded`.
std::vector<uint64_t> ExtendSeries(const std::vector<uint64_t>& recorded, size_t rows,
                                   size_t interval_seconds, std::mt19937_64& random);

}  // namespace gapless
