#include "common/transport/grpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include <vector>

#include "common/base/status.h"
#include "common/http/server/listen_socket.h"
#include "common/transport/grpc_gate.h"
#include "common/transport/grpc_security.h"
#include "common/transport/raw_service.h"
#include "common/transport/replication_service.h"
#include "gapless/v1/admin.grpc.pb.h"
#include "gapless/v1/ingest.grpc.pb.h"
#include "gapless/v1/replication.grpc.pb.h"

namespace gapless::transport {
namespace {

// Ends connections whose peer has vanished and left no call to time out.
constexpr int kMaxIdleMillis = 5 * 60 * 1000;
constexpr Millis kShutdownGrace{200};

// A method without one of these answers UNIMPLEMENTED, so a new one is closed until it has a right.
// The request is the handler's own copy, which the gate may narrow.
#define GAPLESS_CALL(Name, right, answer)                                                  \
  grpc::Status Name(grpc::ServerContext* context, const v1::Name##Request* request,        \
                    v1::Name##Response* response) override {                               \
    const absl::Status admitted =                                                          \
        gate_.AdmitCall(*context, #Name, right, const_cast<v1::Name##Request&>(*request)); \
    return ToGrpc(admitted.ok() ? (answer) : admitted);                                    \
  }
#define GAPLESS_ADMIN_CALL(Name, right) GAPLESS_CALL(Name, right, api_.Name(*request, *response))

class AdminService final : public v1::Admin::Service {
 public:
  AdminService(GrpcGate gate, AdminApi& api) : gate_(gate), api_(api) {}

  GAPLESS_ADMIN_CALL(GetStatus, access::Right::kRead)
  GAPLESS_ADMIN_CALL(ListChildren, access::Right::kRead)
  GAPLESS_ADMIN_CALL(ListCharts, access::Right::kRead)
  GAPLESS_ADMIN_CALL(ListGaps, access::Right::kRead)
  GAPLESS_ADMIN_CALL(ListForwardGaps, access::Right::kRead)
  GAPLESS_CALL(Coverage, access::Right::kRead,
               api_.Coverage(*request, *response, [&] { return context->IsCancelled(); }))
  GAPLESS_ADMIN_CALL(Query, access::Right::kRead)
  GAPLESS_ADMIN_CALL(Pause, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Resume, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Skip, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Resync, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Resend, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Forget, access::Right::kAdmin)
  GAPLESS_CALL(Delete, access::Right::kAdmin,
               api_.Delete(*request, *response, [&] { return context->IsCancelled(); }))
  GAPLESS_ADMIN_CALL(Retire, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(CloseGaps, access::Right::kAdmin)
  GAPLESS_CALL(Purge, access::Right::kAdmin,
               api_.Purge(*request, *response, [&] { return context->IsCancelled(); }))
  GAPLESS_ADMIN_CALL(SetMetered, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Backup, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Enroll, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(Revoke, access::Right::kAdmin)
  GAPLESS_ADMIN_CALL(ListSites, access::Right::kRead)
  GAPLESS_CALL(Verify, access::Right::kAdmin,
               api_.Verify(*request, *response, [&] { return context->IsCancelled(); }))

 private:
  const GrpcGate gate_;
  AdminApi& api_;
};

class IngestService final : public v1::Ingest::Service {
 public:
  IngestService(GrpcGate gate, WriteApi write) : gate_(gate), write_(std::move(write)) {}

  GAPLESS_CALL(Write, access::Right::kWrite, write_(*request, *response))

 private:
  const GrpcGate gate_;
  WriteApi write_;
};

}  // namespace

struct GrpcServer::State {
  GrpcListener listener;
  std::shared_ptr<grpc::ServerCredentials> credentials;
  std::vector<std::unique_ptr<grpc::Service>> services;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(HostPort address, std::unique_ptr<State> state)
    : address_(std::move(address)), state_(std::move(state)) {}

GrpcServer::~GrpcServer() {
  state_->server->Shutdown(gpr_time_from_millis(kShutdownGrace.count(), GPR_TIMESPAN));
}

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(HostPort address, Services services) {
  // Never undone. Once a socket has been full, gRPC's shutdown may wait 10 s for a poller.
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto state = std::make_unique<State>();
  state->credentials = ListenerCredentials(services.access);
  state->listener.is_loopback = address.IsLoopback();
  const GrpcGate gate(services.access, state->listener);
  state->services.push_back(NewReplicationService(gate, services.switchboard, services.is_parent));
  state->services.push_back(std::make_unique<AdminService>(gate, services.admin));
  if (services.write)
    state->services.push_back(std::make_unique<IngestService>(gate, services.write));
  for (const RawApi& api : services.raw) state->services.push_back(NewRawService(gate, api));
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.ToString(), state->credentials, &state->listener.port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kMaxIdleMillis);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // gRPC would inflate any caller's message whole, and only then compare it with that limit. So a
  // raw service inflates its own, and no other takes compressed ones.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, !services.raw.empty());
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxUnaryCalls + 1));
  for (const auto& service : state->services) builder.RegisterService(service.get());
  state->server = builder.BuildAndStart();
  if (!state->server) {
    // gRPC does not say why, and a socket of our own does.
    GAPLESS_RETURN_IF_ERROR(http::ListenSocket::Open(address).status());
    return absl::UnavailableError("cannot listen on " + address.ToString());
  }

  grpc::HealthCheckServiceInterface& health = *state->server->GetHealthCheckService();
  health.SetServingStatus(v1::Replication::service_full_name(), true);
  health.SetServingStatus(v1::Admin::service_full_name(), true);
  if (services.write) health.SetServingStatus(v1::Ingest::service_full_name(), true);
  for (const RawApi& api : services.raw) health.SetServingStatus(api.service, true);
  address.port = static_cast<uint16_t>(state->listener.port);
  return std::unique_ptr<GrpcServer>(new GrpcServer(std::move(address), std::move(state)));
}

}  // namespace gapless::transport
