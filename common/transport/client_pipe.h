#pragma once

#include <memory>
#include <string>

#include "common/base/host_port.h"
#include "common/transport/call.h"
#include "common/transport/pipe.h"
#include "common/transport/tls_sessions.h"

namespace gapless::transport {

// A pipe that this side has called. Nothing happens until Dial().
class ClientPipe : public Pipe {
 public:
  // Unless `only_child` is empty, the stream is confined to that child. With `refused`, the call
  // goes over that one's connection.
  static std::shared_ptr<ClientPipe> Create(replication::StreamId id, Inbox& inbox,
                                            size_t buffer_bytes, const HostPort& address,
                                            const std::string& only_child, Call call,
                                            const access::Access& access,
                                            const TlsSessions& sessions, const ClientPipe* refused);

  virtual void Dial() = 0;
  // The peer has refused the call, and its connection is still there. Another call over that costs
  // a tenth of a new one.
  virtual bool MayCallAgain() const = 0;

 protected:
  using Pipe::Pipe;
};

}  // namespace gapless::transport
