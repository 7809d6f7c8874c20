#pragma once

#include <memory>

#include "common/base/host_port.h"
#include "common/transport/pipe.h"

namespace gapless::transport {

// A pipe that this side has called. Nothing happens until Dial().
class ClientPipe : public Pipe {
 public:
  // A receiver calls Replicate, and a sender calls Attach.
  static std::shared_ptr<ClientPipe> Create(replication::StreamId id, Inbox& inbox,
                                            size_t buffer_bytes, const HostPort& address,
                                            replication::Role role, const access::Access& access);

  virtual void Dial() = 0;

 protected:
  using Pipe::Pipe;
};

}  // namespace gapless::transport
