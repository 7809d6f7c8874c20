#pragma once

#include <string_view>

#include "common/base/mutex.h"
#include "common/transport/inbox.h"

namespace gapless::runtime {

// A replication stream between two inboxes of one process. It cannot fall silent, so it has no
// heartbeats. Both inboxes must live until it is closed. Safe from any thread.
class LocalStream {
 public:
  static constexpr std::string_view kAddress = "this process";

  LocalStream(transport::Inbox& sender, transport::Inbox& receiver);

  // The same at both ends, and unlike that of any Pipe.
  replication::StreamId id() const { return id_; }
  bool is_closed() const;

  void Open();
  void Send(const transport::Inbox& from, replication::Message message);
  void Close(const replication::Disconnect& why);

 private:
  const replication::StreamId id_;
  transport::Inbox& sender_;
  transport::Inbox& receiver_;
  mutable Mutex mutex_;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gapless::runtime
