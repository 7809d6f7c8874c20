#pragma once

#include <memory>

#include "common/transport/grpc_gate.h"
#include "common/transport/switchboard.h"

namespace grpc {
class Service;
}

namespace gapless::transport {

// Answers Replicate and, if it `takes_attach`, Attach, and hands each stream to the switchboard.
std::unique_ptr<grpc::Service> NewReplicationService(GrpcGate gate, Switchboard& switchboard,
                                                     bool takes_attach);

}  // namespace gapless::transport
