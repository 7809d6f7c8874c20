#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "common/store/changes/change_feed.h"

namespace gapless::replication {

// A change's live samples, part by part. A batch must hold all of a part's or none: a receiver
// that got half of a row would take the row for held.
class LiveSamples {
 public:
  explicit LiveSamples(const store::Change& change);

  // Those of `change.parts[entry]`, in their order.
  std::span<const Sample> Of(size_t entry) const {
    return samples_.subspan(starts_[entry], starts_[entry + 1] - starts_[entry]);
  }

 private:
  std::vector<Sample> regrouped_;
  std::span<const Sample> samples_;
  std::vector<size_t> starts_;
};

}  // namespace gapless::replication
