#pragma once

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "common/transport/switchboard.h"

namespace gapless::server {

// A replication call between two switchboards, with a thread in the place of gRPC's. TSan cannot
// see the synchronisation inside Debian's gRPC, and can see all of this.
class MemoryCall {
 public:
  MemoryCall(transport::Switchboard& sender, transport::Switchboard& receiver);
  // Cuts the call.
  ~MemoryCall();

 private:
  class End;

  void Run();
  bool Carry(End& from, End& to, std::unique_lock<std::mutex>& lock);
  void Break(End& end, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;  // Taken after that of either pipe.
  std::condition_variable changed_;
  std::array<std::shared_ptr<End>, 2> ends_;
  bool is_cut_ = false;
  std::thread thread_;
};

}  // namespace gapless::server
