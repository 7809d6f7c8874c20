#include "common/transport/raw_service.h"

#include <google/protobuf/empty.pb.h>
#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/method_handler.h>

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/http/gzip.h"
#include "common/transport/grpc_server.h"

namespace gapless::transport {
namespace {

absl::StatusOr<std::string> Inflate(std::string_view packed) {
  std::string plain;
  const auto append = [&](std::string_view piece) {
    if (plain.size() + piece.size() > kMaxRequestBytes) {
      return absl::ResourceExhaustedError("the request, uncompressed, is past the limit of " +
                                          FormatSize(kMaxRequestBytes));
    }
    plain += piece;
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(
      http::Gunzip([&](const http::ByteSink& sink) { return sink(packed); }, append));
  return plain;
}

// Registers its method as generated code does. gRPC generates a method that takes bytes only for
// its asynchronous APIs, whose handlers must not block.
class RawService final : public grpc::Service {
 public:
  RawService(GrpcGate gate, RawApi api)
      : gate_(gate),
        api_(std::move(api)),
        path_(absl::StrCat("/", api_.service, "/", api_.method)) {
    using Handler =
        grpc::internal::RpcMethodHandler<RawService, grpc::ByteBuffer, grpc::ByteBuffer>;
    AddMethod(new grpc::internal::RpcServiceMethod(path_.c_str(),
                                                   grpc::internal::RpcMethod::NORMAL_RPC,
                                                   new Handler(&RawService::Call, this)));
  }

 private:
  grpc::Status Call(grpc::ServerContext* context, const grpc::ByteBuffer* request,
                    grpc::ByteBuffer* response) {
    google::protobuf::Empty names_no_child;
    const absl::Status admitted =
        gate_.AdmitCall(*context, api_.method.c_str(), api_.right, names_no_child);
    if (!admitted.ok()) return ToGrpc(admitted);
    grpc::Slice bytes;
    if (grpc::Status read = request->DumpToSingleSlice(&bytes); !read.ok()) return read;
    const absl::StatusOr<std::string> answer =
        Answer({reinterpret_cast<const char*>(bytes.begin()), bytes.size()});
    if (!answer.ok()) return ToGrpc(answer.status());
    const grpc::Slice slice(*answer);
    *response = grpc::ByteBuffer(&slice, 1);
    return grpc::Status::OK;
  }

  // gRPC does not say whether a message came compressed, but no protobuf starts as gzip does.
  absl::StatusOr<std::string> Answer(std::string_view message) const {
    if (!message.starts_with("\x1f\x8b")) return api_.call(message);
    GAPLESS_ASSIGN_OR_RETURN(const std::string plain, Inflate(message));
    return api_.call(plain);
  }

  const GrpcGate gate_;
  const RawApi api_;
  const std::string path_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewRawService(GrpcGate gate, RawApi api) {
  return std::make_unique<RawService>(gate, std::move(api));
}

}  // namespace gapless::transport
