#pragma once

#include <compare>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "common/model/write_batch.h"
#include "common/store/child_store.h"

namespace gapless {

// A sample of the series `metric{n="number"}`, which has the same name in every store. With
// these two numbers it is a histogram whose sum has the bits, or an exemplar whose value has.
inline constexpr int kHistogramNumber = -1;
inline constexpr int kExemplarNumber = -2;
struct Datum {
  std::string metric;
  int number = 0;
  Time time;
  uint64_t bits = 0;

  friend auto operator<=>(const Datum&, const Datum&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Datum& datum);
};

Labels ChartLabels(std::string_view metric);
WriteBatch ToWriteBatch(std::span<const Datum> data);

std::vector<Datum> ReadData(const store::ChildStore& child, store::Part& part);
// Sorted.
std::vector<Datum> ReadData(const store::ChildStore& child);

}  // namespace gapless
