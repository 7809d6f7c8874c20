// The routes under /api/v1/status.

#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/version.h"
#include "common/query_api/lookup/candidates.h"
#include "common/query_api/lookup/cardinality.h"
#include "common/query_api/routes/routes.h"

namespace gapless::query_api {
namespace {

// Clients choose features by it, so it is that of the Prometheus whose PromQL the engine follows.
constexpr std::string_view kPrometheusVersion = "3.14.0";
// About what the head of a Prometheus holds.
constexpr Millis kRecent = std::chrono::hours(2);
constexpr int64_t kUsualRanks = 10;
constexpr int64_t kMaxRanks = 10000;

Reply ReplyOf(const Json& data) {
  return {.write_data = [text = data.text()](Json& json, const http::ByteSink& /*sink*/) {
    json.Raw(text);
    return absl::OkStatus();
  }};
}

void WriteRanking(std::string_view key, const Cardinality::Ranking& ranking, Json& json) {
  json.Next().String(key).Raw(":[");
  for (const auto& [name, value] : ranking) {
    json.Next().Raw(R"({"name":)").String(name).Raw(absl::StrCat(R"(,"value":)", value, "}"));
  }
  json.Raw("]");
}

}  // namespace

absl::StatusOr<Reply> AnswerBuildInfo(const Call& /*call*/) {
  // With a key "features", Grafana would take the service for Mimir.
  Json json;
  json.Raw(R"({"version":)").String(kPrometheusVersion);
  json.Raw(R"(,"revision":)").String("gapless-" + std::string(Version()));
  return ReplyOf(json.Raw(R"(,"branch":"","buildUser":"","buildDate":"","goVersion":""})"));
}

absl::StatusOr<Reply> AnswerCardinality(const Call& call) {
  GAPLESS_ASSIGN_OR_RETURN(const auto given, call.params.Integer("limit"));
  const int64_t limit = given.value_or(kUsualRanks);
  if (limit < 1 || limit > kMaxRanks) {
    return InvalidParam("limit", absl::StrCat("it must be from 1 to ", kMaxRanks));
  }
  const Time now = WallNow();
  const TimeRange recent{now - kRecent, kAllTime.before};
  return call.Run([&](Job& job) -> absl::StatusOr<Reply> {
    Cardinality counts({});
    GAPLESS_RETURN_IF_ERROR(FindSeries(
        {call.runner.store(), job, call.caller.only_child, Match::OfAll(), recent}, counts));
    Json json;
    json.Raw(absl::StrCat(R"({"headStats":{"numSeries":)", counts.series(), R"(,"numLabelPairs":)",
                          counts.pairs(), R"(,"chunkCount":0,"minTime":)",
                          ToUnixMillis(recent.first()), R"(,"maxTime":)", ToUnixMillis(now), "}"));
    WriteRanking("seriesCountByMetricName", counts.SeriesByMetric(limit), json);
    WriteRanking("labelValueCountByLabelName", counts.ValuesByName(limit), json);
    WriteRanking("memoryInBytesByLabelName", counts.BytesByName(limit), json);
    WriteRanking("seriesCountByLabelValuePair", counts.SeriesByPair(limit), json);
    Reply reply = ReplyOf(json.Raw("}"));
    if (!counts.is_exact()) {
      reply.warnings.emplace_back("there are so many label values that the counts are estimates");
    }
    return reply;
  });
}

}  // namespace gapless::query_api
