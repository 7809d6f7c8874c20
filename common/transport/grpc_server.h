#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/host_port.h"
#include "common/transport/apis.h"
#include "common/transport/switchboard.h"

namespace gapless::transport {

inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;
// Unary calls at once. More are refused with RESOURCE_EXHAUSTED.
inline constexpr int kMaxUnaryCalls = 64;

// Serves Replication and Admin to those with the right, and health and reflection to anyone, for as
// long as it lives.
class GrpcServer {
 public:
  struct Services {
    Switchboard& switchboard;
    access::Access& access;
    AdminApi& admin;
    WriteApi write;  // Ingest is served only with it.
    std::vector<RawApi> raw;
    bool is_parent = false;
  };

  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(HostPort address, Services services);
  // Cancels the calls under way. Stop the switchboard first.
  ~GrpcServer();

  // With the port that was bound.
  const HostPort& address() const { return address_; }

 private:
  struct State;

  GrpcServer(HostPort address, std::unique_ptr<State> state);

  const HostPort address_;
  const std::unique_ptr<State> state_;
};

}  // namespace gapless::transport
