#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/model/series_name.h"

namespace gapless::child {

// A cache of parsed series, keyed by their "spelling": the bytes that named them in the input.
// Senders tend to repeat series in the same order, so each entry also remembers which series came
// next. That one can be tried first, without hashing.
class KnownSeries {
 public:
  struct Entry {
    std::string spelling;
    SeriesName name;
    Entry* successor = nullptr;
    uint64_t batch = 0;         // The number of the last batch that had the series.
    uint32_t index = 0;         // The index of the series in that batch.
    uint64_t described_at = 0;  // KnownFamilies::version() when its metadata was last looked up.
  };

  // The table has pointers to its own entries, so it cannot be copied.
  KnownSeries() = default;
  KnownSeries(KnownSeries&&) noexcept = default;
  KnownSeries& operator=(KnownSeries&&) noexcept = default;

  // The series that is likely to come next, or null.
  Entry* expected() const { return last_ == nullptr ? nullptr : last_->successor; }

  Entry* Find(std::string_view spelling) const {
    const auto it = by_spelling_.find(spelling);
    return it == by_spelling_.end() ? nullptr : it->second;
  }

  // An entry lasts as long as the table.
  Entry* Add(std::string_view spelling, SeriesName name) {
    bytes_ += 2 * sizeof(Entry) + spelling.size() + name.chart.packed().size() +
              name.dimension.packed().size();
    Entry& entry = entries_.emplace_back(Entry{std::string(spelling), std::move(name)});
    by_spelling_.emplace(entry.spelling, &entry);
    return &entry;
  }

  void BeginBatch() { ++batch_; }

  // Records that the input has named this series. Returns true if the present batch lacks the
  // series, and the caller must then add it to the batch at `free_index`.
  bool Use(Entry& entry, size_t free_index) {
    if (last_ != nullptr) last_->successor = &entry;
    last_ = &entry;
    if (std::exchange(entry.batch, batch_) == batch_) return false;
    entry.index = static_cast<uint32_t>(free_index);
    return true;
  }

  uint64_t batches() const { return batch_; }
  size_t bytes() const { return bytes_; }

 private:
  std::deque<Entry> entries_;
  absl::flat_hash_map<std::string_view, Entry*> by_spelling_;
  Entry* last_ = nullptr;
  uint64_t batch_ = 1;
  size_t bytes_ = 0;
};

}  // namespace gapless::child
