#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "child-svc/input/family_table.h"
#include "common/base/mutex.h"

namespace gapless::child {

// Remote write 1.0 sends the type and help of metric families in requests of their own, without
// samples. This table keeps them for the samples that come later. Senders repeat all metadata about
// once a minute, so a full table is simply cleared. Thread-safe.
class KnownFamilies {
 public:
  static constexpr size_t kMaxBytes = size_t{8} << 20;

  void Set(std::string_view family, Metadata metadata) {
    const MutexLock lock(mutex_);
    if (table_.bytes() >= kMaxBytes) table_ = {};
    table_.Set(family, std::move(metadata));
    ++version_;
  }

  // Rises with each Set, from 0.
  uint64_t version() const { return version_; }

  std::optional<Metadata> Find(std::string_view metric) const {
    const MutexLock lock(mutex_);
    const Metadata* metadata = table_.Find(metric);
    return metadata == nullptr ? std::nullopt : std::optional(*metadata);
  }

 private:
  mutable Mutex mutex_;
  FamilyTable table_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace gapless::child
