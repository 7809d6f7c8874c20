#pragma once

#include <memory>

#include "common/transport/apis.h"
#include "common/transport/grpc_gate.h"

namespace grpc {
class Service;
}

namespace gapless::transport {

std::unique_ptr<grpc::Service> NewRawService(GrpcGate gate, RawApi api);

}  // namespace gapless::transport
