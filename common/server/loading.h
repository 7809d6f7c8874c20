#pragma once

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace gapless::server {

class Server;

// One pass over the files that a service's options name. The start, --check and each reload make
// the same pass. In it each part of the service reads its files, changes nothing, and leaves here
// its faults and how to put the result in force. After any fault, nothing is put in force.
class Loading {
 public:
  explicit Loading(bool is_check = false) : is_check_(is_check) {}

  // A file that is read again at each use may come later, so only --check insists on it.
  bool is_check() const { return is_check_; }

  // Records `status` unless it is OK, and returns whether it is. A fault names its flag or file.
  bool Note(absl::Status status) {
    if (status.ok()) return true;
    faults_.push_back(std::move(status));
    return false;
  }
  void NoteAll(const std::vector<absl::Status>& faults) {
    for (const absl::Status& fault : faults) Note(fault);
  }

  // `apply` is called before the server's Start, or later while the server runs, and never beside
  // Start or another `apply`. It must own what it needs, since the options of a reload do not last.
  // `flags` are those, without dashes, whose change it puts in force. Any other needs a restart.
  template <typename ServerType, typename Function>
  void OnSuccess(std::initializer_list<std::string> flags, Function apply) {
    applied_flags_.insert(flags);
    steps_.emplace_back([apply = std::move(apply)](Server& server) mutable {
      apply(static_cast<ServerType&>(server));
    });
  }

  const std::vector<absl::Status>& faults() const { return faults_; }
  bool Applies(const std::string& flag) const { return applied_flags_.contains(flag); }
  void ApplyTo(Server& server) const {
    for (const auto& step : steps_) step(server);
  }

 private:
  const bool is_check_;
  std::vector<absl::Status> faults_;
  std::set<std::string> applied_flags_;
  std::vector<std::function<void(Server&)>> steps_;
};

}  // namespace gapless::server
