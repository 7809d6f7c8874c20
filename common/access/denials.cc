#include "common/access/denials.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/host_port.h"
#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::access {

absl::Status Denials::Note(std::string_view address, std::string_view call, absl::Status why,
                           std::string_view child) {
  List(address, call, MessageOf(why), child);
  const MutexLock lock(mutex_);
  ++(absl::IsUnauthenticated(why) ? unauthenticated_ : forbidden_);
  return why;
}

void Denials::NoteRefusalByCaller(std::string_view address, std::string_view call,
                                  std::string_view words, std::string_view child) {
  List(address, call, absl::StrCat("the peer says: ", ToAbsl(words)), child);
}

void Denials::List(std::string_view address, std::string_view call, std::string reason,
                   std::string_view child) {
  const std::string host = HostPort::Parse(address).value_or(HostPort{std::string(address)}).host;
  LogWarn("access denied",
          {{"address", host}, {"child", child}, {"call", call}, {"reason", reason}});
  const MutexLock lock(mutex_);
  const auto known = std::ranges::find_if(latest_, [&](const Denial& denial) {
    return denial.host == host && denial.child == child && denial.call == call &&
           denial.reason == reason;
  });
  if (known == latest_.end()) {
    latest_.push_front({host, std::string(child), std::string(call), std::move(reason)});
  } else {
    latest_.splice(latest_.begin(), latest_, known);
  }
  ++latest_.front().count;
  latest_.front().last_time = WallNow();
  if (latest_.size() > kMaxListed) latest_.pop_back();
}

Denials::Summary Denials::summary() const {
  const MutexLock lock(mutex_);
  return {{latest_.begin(), latest_.end()}, unauthenticated_, forbidden_};
}

}  // namespace gapless::access
