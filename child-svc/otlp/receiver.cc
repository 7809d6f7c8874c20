#include "child-svc/otlp/receiver.h"

#include <google/protobuf/util/json_util.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "child-svc/input/media_type.h"
#include "child-svc/otlp/export.h"
#include "child-svc/otlp/json.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "opentelemetry/metrics_service.pb.h"

namespace gapless::child::otlp {
namespace {

namespace proto = opentelemetry::proto::collector::metrics::v1;

constexpr const char* kProtobufType = "application/x-protobuf";
constexpr const char* kJsonType = "application/json";
// While JSON is read, its index and its protobuf take memory too.
constexpr uint64_t kJsonWeight = 4;

std::string Serialized(const google::protobuf::Message& message, bool as_json) {
  if (!as_json) return message.SerializeAsString();
  std::string json;
  GAPLESS_CHECK(google::protobuf::util::MessageToJsonString(message, &json).ok());
  return json;
}

}  // namespace

http::HttpResponse Receiver::Post(http::HttpRequest& request) {
  const std::string content_type = request.Header("Content-Type");
  const std::string type = MediaType::Parse(content_type).name;
  const bool is_json = type == kJsonType;
  if (!is_json && type != kProtobufType && !type.empty()) {
    return http::ErrorResponse(http::HttpError(
        415, absl::StrCat("Content-Type ", Quoted(content_type), " is not supported here; use ",
                          kProtobufType, " or ", kJsonType)));
  }
  absl::StatusOr<std::string> answer = ReadAndWrite(request, is_json);
  http::HttpResponse response;
  if (answer.ok()) {
    response.body = *std::move(answer);
  } else {
    response = http::ErrorResponse(answer.status());
    proto::Status status;
    status.set_code(static_cast<int32_t>(answer.status().code()));
    status.set_message(MessageOf(answer.status()));
    response.body = Serialized(status, is_json);
  }
  response.content_type = is_json ? kJsonType : kProtobufType;
  return response;
}

absl::StatusOr<std::string> Receiver::Export(std::string_view request) {
  const absl::Cleanup end_call = [&] { --calls_; };
  if (++calls_ > kMaxExports) {
    return absl::UnavailableError(absl::StrCat(kMaxExports, " exports are under way; try again"));
  }
  const absl::Cleanup release = [&] { bytes_in_use_ -= request.size(); };
  GAPLESS_RETURN_IF_ERROR(Charge(request.size()));
  return Write(request, /*answers_in_json=*/false);
}

// The caller gives the bytes back, whatever the result.
absl::Status Receiver::Charge(uint64_t bytes) {
  const uint64_t in_use = bytes_in_use_ += bytes;
  if (in_use <= budget_bytes_) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the exports under way are at their limit of ",
                                             FormatSize(budget_bytes_), "; try again"));
}

absl::StatusOr<std::string> Receiver::ReadAndWrite(http::HttpRequest& request, bool is_json) {
  uint64_t charged = 0;
  const absl::Cleanup release = [&] { bytes_in_use_ -= charged; };
  std::string body;
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(kMaxBodyBytes, [&](std::string_view piece) {
    body += piece;
    const uint64_t bytes = piece.size() * (is_json ? kJsonWeight : 1);
    charged += bytes;
    return Charge(bytes);
  }));
  if (is_json) {
    GAPLESS_ASSIGN_OR_RETURN(body, JsonToProtobuf(std::move(body)));
  }
  return Write(body, is_json);
}

absl::StatusOr<std::string> Receiver::Write(std::string_view message, bool answers_in_json) {
  GAPLESS_ASSIGN_OR_RETURN(const PartialSuccess partial, WriteExport(intake_, message));
  proto::ExportMetricsServiceResponse response;
  if (!partial.message.empty()) {
    response.mutable_partial_success()->set_rejected_data_points(partial.rejected_points);
    response.mutable_partial_success()->set_error_message(partial.message);
    // Most SDKs show this only if their own diagnostics are turned on.
    LogWarn("part of an OTLP export was refused", {{"reason", partial.message}});
  }
  return Serialized(response, answers_in_json);
}

}  // namespace gapless::child::otlp
