#pragma once

namespace gapless::transport {

// Sends gRPC's own log to ours, at the level debug but for failed handshakes. Call it before
// anything else of gRPC's.
void RouteGrpcLog();

}  // namespace gapless::transport
