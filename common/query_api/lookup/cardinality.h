#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "common/query_api/lookup/lookup.h"

namespace gapless::query_api {

// Counts series by their labels. It is needed most when a label has too many values, so its memory
// does not follow their number: past its limits it estimates.
class Cardinality final : public SeriesSink {
 public:
  struct Limits {
    size_t pairs = size_t{1} << 17;   // Past these, the rarest pairs are forgotten.
    size_t values = size_t{1} << 14;  // Of one name. Past these, they are counted by a sample.
  };
  // The highest first.
  using Ranking = std::vector<std::pair<std::string, uint64_t>>;

  explicit Cardinality(Limits limits) : limits_(limits) {}

  void Take(const SeriesView& series) override;
  size_t bytes() const override { return bytes_; }

  uint64_t series() const { return series_; }
  uint64_t pairs() const;
  bool is_exact() const { return is_exact_; }

  Ranking SeriesByMetric(size_t limit) const;
  Ranking SeriesByPair(size_t limit) const;  // Each as name=value.
  Ranking ValuesByName(size_t limit) const;
  // What the name and its values take if each series has its own copy.
  Ranking BytesByName(size_t limit) const;

 private:
  struct Name {
    uint64_t values() const { return uint64_t{hashes.size()} << sparseness; }

    uint64_t bytes = 0;
    // Of the values whose hashes end in `sparseness` zero bits.
    absl::flat_hash_set<uint64_t> hashes;
    int sparseness = 0;
  };

  void CountValue(Label label);
  void CountPair(Label label);
  void ForgetRarePairs();

  const Limits limits_;
  uint64_t series_ = 0;
  absl::flat_hash_map<std::string, Name> names_;
  absl::flat_hash_map<std::string, uint64_t> pairs_;
  bool is_exact_ = true;
  size_t bytes_ = 0;
  std::string key_;  // Spares CountPair an allocation.
};

}  // namespace gapless::query_api
