#include "child-svc/input/omissions.h"

#include "common/model/ids.h"

namespace gapless::child {

std::string_view NameOf(Omission omission) {
  constexpr std::array<std::string_view, kOmissionKinds> kNames{"malformed", "filter", "repeated"};
  return kNames.at(Raw(omission));
}

void Omissions::Add(std::string_view origin, Omission omission, size_t count) {
  const MutexLock lock(mutex_);
  counts_[std::string(origin)].at(Raw(omission)) += count;
}

Omissions::ByOrigin Omissions::Snapshot() const {
  const MutexLock lock(mutex_);
  return counts_;
}

}  // namespace gapless::child
