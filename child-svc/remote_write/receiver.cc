#include "child-svc/remote_write/receiver.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "child-svc/input/media_type.h"
#include "child-svc/remote_write/request_writer.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/http/snappy_body.h"

namespace gapless::child {
namespace {

constexpr uint64_t kMaxPackedBytes = 16 * kMiB;
constexpr uint64_t kMaxUnpackedBytes = 32 * kMiB;

constexpr const char* kMediaType = "application/x-protobuf";
constexpr const char* kV1Message = "prometheus.WriteRequest";
constexpr const char* kV2Message = "io.prometheus.write.v2.Request";

absl::StatusOr<RemoteWriteVersion> VersionOf(const std::string& content_type) {
  MediaType type = MediaType::Parse(content_type);
  if (type.name.empty() || type.name == kMediaType) {
    const std::string& message = type.parameters.try_emplace("proto", kV1Message).first->second;
    if (message == kV1Message) return RemoteWriteVersion::k1;
    if (message == kV2Message) return RemoteWriteVersion::k2;
  }
  return http::HttpError(
      415, absl::StrCat("Content-Type ", Quoted(content_type), " is not supported here; use ",
                        kMediaType, ", for 2.0 with ;proto=", kV2Message));
}

// The most that the compressed body can take, as far as the headers tell.
uint64_t PackedSize(const http::HttpRequest& request) {
  uint64_t size = 0;
  const bool is_given = request.Header("Transfer-Encoding").empty() &&
                        absl::SimpleAtoi(request.Header("Content-Length"), &size);
  return is_given ? std::min(size, kMaxPackedBytes) : kMaxPackedBytes;
}

http::HttpResponse Answer(const RequestWriter::Report& report) {
  std::vector causes{report.bad_series, report.refusals, report.bad_metadata};
  std::erase(causes, "");
  if (causes.empty()) return {.code = 204};
  // Prometheus logs only the first line of an answer, so all causes go on one line.
  return {.code = 400,
          .body = absl::StrCat(std::reduce(report.written.begin(), report.written.end()),
                               " samples written, ", report.refused, " refused; ",
                               absl::StrJoin(causes, "; "), "\n")};
}

}  // namespace

absl::StatusOr<http::HttpResponse> RemoteWriteReceiver::Receive(http::HttpRequest& request) {
  GAPLESS_ASSIGN_OR_RETURN(const ExtraLabels extra_labels, ExtraLabels::Of(request));
  GAPLESS_ASSIGN_OR_RETURN(const RemoteWriteVersion version,
                           VersionOf(request.Header("Content-Type")));
  uint64_t charged = 0;
  const absl::Cleanup release = [&] { bytes_in_use_ -= charged; };
  const auto charge = [&](uint64_t bytes) {
    charged += bytes;
    const uint64_t in_use = bytes_in_use_ += bytes;
    if (in_use <= budget_bytes_) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("the writes under way are at their limit of ",
                                                     FormatSize(budget_bytes_), "; try again"));
  };
  GAPLESS_RETURN_IF_ERROR(charge(PackedSize(request)));
  GAPLESS_ASSIGN_OR_RETURN(const std::string body, request.ReadSnappyBody(kMaxPackedBytes));
  GAPLESS_ASSIGN_OR_RETURN(const size_t size, http::UnpackedSize(body, kMaxUnpackedBytes));
  GAPLESS_RETURN_IF_ERROR(charge(size));
  GAPLESS_ASSIGN_OR_RETURN(const std::string message, http::Unpack(body, kMaxUnpackedBytes));

  std::unique_ptr<KnownSeries> known = known_series_.Take(extra_labels);
  RequestWriter writer(intake_, families_, *known, extra_labels);
  const absl::Status status = writer.Write(version, message);
  if (status.ok() && writer.has_stored_descriptions()) {
    known_series_.Return(extra_labels, std::move(known));
  }
  http::HttpResponse response = status.ok() ? Answer(writer.report()) : http::ErrorResponse(status);
  const auto [samples, histograms, exemplars] = writer.report().written;
  response.headers.insert(
      response.headers.end(),
      {{"X-Prometheus-Remote-Write-Samples-Written", absl::StrCat(samples)},
       {"X-Prometheus-Remote-Write-Histograms-Written", absl::StrCat(histograms)},
       {"X-Prometheus-Remote-Write-Exemplars-Written", absl::StrCat(exemplars)}});
  return response;
}

}  // namespace gapless::child
