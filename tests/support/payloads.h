#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>

#include "common/model/histogram.h"
#include "common/model/payloads.h"

namespace gapless {

// A valid histogram with these buckets, by index.
Histogram HistogramOf(const std::map<int32_t, uint64_t>& positive,
                      const std::map<int32_t, uint64_t>& negative = {});

// A valid payload of that kind, which differs for each number.
std::string NumberedPayload(ValueKind kind, uint64_t number);

// The seeded payloads of one series. They mostly grow as a server's do, and at times change in any
// way that is valid.
class RandomPayloads {
 public:
  RandomPayloads(ValueKind kind, uint64_t seed) : kind_(kind), random_(seed) {}

  std::string Next();

 private:
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  std::string NextExemplars();
  std::string NextHistogram();

  ValueKind kind_;
  std::mt19937_64 random_;
  std::map<int32_t, uint64_t> positive_;
  std::map<int32_t, uint64_t> negative_;
  Histogram style_;
  double scale_ = 1;  // Of float counts.
  int gain_bits_ = 1;
};

}  // namespace gapless
