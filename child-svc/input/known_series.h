#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/model/series_name.h"

namespace gapless {

// The series that an input has named so far, by how it spelled them. Input repeats its order, so
// the one that followed the last series the time before can be tried without a search.
class KnownSeries {
 public:
  struct Entry {
    std::string spelling;
    SeriesName name;
    Entry* successor = nullptr;
    uint64_t batch = 0;         // The last one to have the series.
    uint32_t index = 0;         // Its place there.
    uint64_t described_at = 0;  // The version of the caller's metadata that it last had.
  };

  // It points into itself, so it is never copied.
  KnownSeries() = default;
  KnownSeries(KnownSeries&&) noexcept = default;
  KnownSeries& operator=(KnownSeries&&) noexcept = default;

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

  // True if the series is new to the batch, where the caller must then put it at `free_index`.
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

}  // namespace gapless
