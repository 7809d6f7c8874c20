#include "common/query_api/api.h"

#include <array>
#include <memory>
#include <utility>

#include "common/base/status.h"
#include "common/base/units.h"
#include "common/query_api/call.h"
#include "common/query_api/failure.h"
#include "common/query_api/routes/routes.h"

namespace gapless::query_api {
namespace {

constexpr const char* kJsonType = "application/json";
// The longest query fits, even if each of its bytes is escaped.
constexpr uint64_t kMaxFormBytes = 4 * promql::kMaxQueryBytes;

http::HttpResponse FailureResponse(const absl::Status& error) {
  const Failure failure = FailureOf(error);
  Json json;
  json.Raw(R"({"status":"error","errorType":)").String(failure.type);
  json.Raw(R"(,"error":)").String(ToStd(error.message())).Raw("}");
  http::HttpResponse response{
      .code = failure.http_code, .content_type = kJsonType, .body = json.text()};
  if (failure.type == kUnavailable.type) response.headers.emplace_back("Retry-After", "1");
  return response;
}

absl::Status WriteReply(const Reply& reply, const http::ByteSink& sink) {
  Json json;
  json.Raw(R"({"status":"success","data":)");
  GAPLESS_RETURN_IF_ERROR(reply.write_data(json, sink));
  if (!reply.warnings.empty()) json.Raw(R"(,"warnings":)").Strings(reply.warnings);
  if (!reply.infos.empty()) json.Raw(R"(,"infos":)").Strings(reply.infos);
  return json.Raw("}").Flush(sink);
}

absl::StatusOr<Reply> ReplyTo(const Api::Route& route, QueryRunner& runner,
                              http::HttpRequest& request, const std::string& only_child) {
  if (!route.is_own) GAPLESS_RETURN_IF_ERROR(request.ReadForm(kMaxFormBytes));
  const Params params(request);
  GAPLESS_ASSIGN_OR_RETURN(const std::optional<Millis> timeout, params.Duration("timeout"));
  Caller caller{.only_child = only_child,
                .address = request.caller().address,
                .timeout = timeout,
                .has_gone = [&request] { return request.IsAbandoned(); }};
  return route.answer({runner, std::move(caller), request.Path(), params});
}

}  // namespace

std::span<const Api::Route> Api::routes() {
  static constexpr auto kRoutes = std::to_array<Route>({
      {"/api/v1/query", AnswerInstantQuery},
      {"/api/v1/query_range", AnswerRangeQuery},
      {"/api/v1/query_exemplars", AnswerExemplars},
      {"/api/v1/labels", AnswerLabelNames},
      {"/api/v1/label/NAME/values", AnswerLabelValues},
      {"/api/v1/series", AnswerSeries},
      {"/api/v1/metadata", AnswerMetadata},
      {"/api/v1/settled", AnswerSettled, /*is_own=*/true},
      {"/api/v1/status/buildinfo", AnswerBuildInfo},
      {"/api/v1/status/tsdb", AnswerCardinality},
  });
  return kRoutes;
}

http::HttpResponse Api::Serve(const Route& route, QueryRunner& runner, http::HttpRequest& request,
                              const std::string& only_child) {
  const bool has_room = ++requests_ <= kMaxRequests;
  // A request counts until its answer is sent.
  const std::shared_ptr<std::atomic<int>> counted(&requests_, [](auto* count) { --*count; });
  if (!has_room) {
    return FailureResponse(absl::UnavailableError(absl::StrCat(
        "the query API is at its limit of ", kMaxRequests, " requests at once; try again")));
  }
  absl::StatusOr<Reply> reply = ReplyTo(route, runner, request, only_child);
  if (!reply.ok()) return FailureResponse(reply.status());
  return {.content_type = kJsonType,
          .stream = [counted, reply = *std::move(reply)](
                        const http::ByteSink& sink) { return WriteReply(reply, sink); },
          .is_in_the_way = [&runner] { return runner.memory().is_short(); },
          .is_urgent = true};
}

}  // namespace gapless::query_api
