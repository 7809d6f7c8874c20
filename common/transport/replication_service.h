#pragma once

#include <memory>

#include "common/transport/grpc_gate.h"
#include "common/transport/switchboard.h"

namespace grpc {
class Service;
}

namespace gapless::transport {

// Hands each stream to the switchboard. Only a parent answers Attach and Mend.
std::unique_ptr<grpc::Service> NewReplicationService(GrpcGate gate, Switchboard& switchboard,
                                                     bool is_parent);

}  // namespace gapless::transport
