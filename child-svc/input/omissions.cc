#include "child-svc/input/omissions.h"

#include "common/base/log.h"
#include "common/model/ids.h"

namespace gapless::child {

std::string_view NameOf(Omission omission) {
  constexpr std::array<std::string_view, kOmissionKinds> kNames{"malformed", "filter", "repeated",
                                                                "native_histogram", "exemplar"};
  return kNames.at(Raw(omission));
}

void Omissions::Add(std::string_view origin, Omission omission, size_t count) {
  const MutexLock lock(mutex_);
  uint64_t& total = counts_[std::string(origin)].at(Raw(omission));
  const bool unsupported =
      omission == Omission::kNativeHistogram || omission == Omission::kExemplar;
  if (unsupported && total == 0 && count > 0) {
    LogWarn("this kind of data is counted but not stored; the samples beside it are kept",
            {{"kind", NameOf(omission)}, {"origin", origin}});
  }
  total += count;
}

Omissions::ByOrigin Omissions::Snapshot() const {
  const MutexLock lock(mutex_);
  return counts_;
}

}  // namespace gapless::child
