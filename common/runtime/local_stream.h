#pragma once

#include <string_view>

#include "common/base/mutex.h"
#include "common/transport/inbox.h"

namespace gapless {

// A replication stream between two inboxes of one process. It cannot fall silent, so it has no
// heartbeats. Both inboxes must live until it is closed. Safe from any thread.
class LocalStream {
 public:
  static constexpr std::string_view kAddress = "this process";

  LocalStream(Inbox& sender, Inbox& receiver);

  // The same at both ends, and unlike that of any Pipe.
  StreamId id() const { return id_; }
  bool is_closed() const;

  void Open();
  void Send(const Inbox& from, Message message);
  void Close(const Disconnect& why);

 private:
  const StreamId id_;
  Inbox& sender_;
  Inbox& receiver_;
  mutable Mutex mutex_;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gapless
