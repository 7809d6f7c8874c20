#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "common/query_api/lookup/lookup.h"

namespace gapless::query_api {

// The values of one label, or the names of all.
class LabelSet final : public SeriesSink {
 public:
  // Without a `name` it gathers names. It is full past `limit`.
  LabelSet(std::string name, size_t limit) : name_(std::move(name)), limit_(limit) {}

  // Adds what the series of the lookup have. Its cost follows the number of values, and not that of
  // the series: the label index lists the values, and one series is enough to confirm each.
  absl::Status Search(const Lookup& lookup);

  // From now on `other` is offered one series for each new value, and is paid for too.
  void ShowSeriesTo(SeriesSink& other) { other_ = &other; }

  std::vector<std::string> Sorted() &&;

  bool Wants(const SeriesView& series) const override;
  void Take(const SeriesView& series) override;
  bool is_full() const override { return found_.size() > limit_; }
  size_t bytes() const override {
    return bytes_ + search_bytes_ + (other_ != nullptr ? other_->bytes() : 0);
  }

 private:
  class Searcher;

  bool Has(std::string_view text) const;
  void Add(std::string_view text);

  const std::string name_;
  const size_t limit_;
  SeriesSink* other_ = nullptr;
  absl::flat_hash_set<std::string> found_;
  size_t bytes_ = 0;
  size_t search_bytes_ = 0;  // Of the entries that wait to be confirmed.
};

}  // namespace gapless::query_api
