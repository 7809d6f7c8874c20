// The routes that evaluate PromQL.

#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/promql/number_text.h"
#include "common/query_api/routes/routes.h"

namespace gapless::query_api {
namespace {

using promql::Answer;
using promql::ValueType;

constexpr size_t kMaxAskedChildren = 1000;

template <typename Points>
absl::Status WritePoints(std::string_view key, const Points& points, Json& json,
                         const http::ByteSink& sink) {
  if (points.empty()) return absl::OkStatus();
  json.Next().String(key).Raw(":[");
  for (const auto& point : points)
    GAPLESS_RETURN_IF_ERROR(json.Next().Pair(point).FlushIfLong(sink));
  json.Raw("]");
  return absl::OkStatus();
}

absl::Status WriteSeries(const Answer& answer, Json& json, const http::ByteSink& sink) {
  json.Raw("[");
  for (const auto& [labels, samples] : answer.series) {
    json.Next().Raw(R"({"metric":)").Object(labels);
    if (answer.type == ValueType::kMatrix) {
      GAPLESS_RETURN_IF_ERROR(WritePoints("values", samples.floats, json, sink));
      GAPLESS_RETURN_IF_ERROR(WritePoints("histograms", samples.histograms, json, sink));
    } else if (samples.floats.empty()) {
      json.Raw(R"(,"histogram":)").Pair(samples.histograms.front());
    } else {
      json.Raw(R"(,"value":)").Pair(samples.floats.front());
    }
    GAPLESS_RETURN_IF_ERROR(json.Raw("}").FlushIfLong(sink));
  }
  json.Raw("]");
  return absl::OkStatus();
}

absl::Status WriteAnswer(const Answer& answer, Time time, Json& json, const http::ByteSink& sink) {
  if (answer.type == ValueType::kString) {
    json.Raw(R"({"resultType":"string","result":[)").Timestamp(time).Raw(",");
    json.String(answer.text).Raw("]");
  } else if (answer.type == ValueType::kScalar) {
    // Unlike a sample, a scalar never has an exponent.
    const double value = FromBits(answer.series.front().samples.floats.front().bits);
    json.Raw(R"({"resultType":"scalar","result":[)").Timestamp(time).Raw(",");
    json.String(promql::PlainText(value)).Raw("]");
  } else {
    json.Raw(R"({"resultType":)").String(answer.type == ValueType::kVector ? "vector" : "matrix");
    GAPLESS_RETURN_IF_ERROR(WriteSeries(answer, json.Raw(R"(,"result":)"), sink));
  }
  json.Raw("}");
  return absl::OkStatus();
}

absl::StatusOr<Reply> AnswerQuery(const Call& call, promql::Timing timing) {
  GAPLESS_ASSIGN_OR_RETURN(const size_t limit, call.params.Limit());
  GAPLESS_ASSIGN_OR_RETURN(const auto lookback, call.params.Duration("lookback_delta"));
  if (lookback && *lookback > Millis(0)) timing.lookback = *lookback;
  std::vector<std::string> children = call.params.All("child");
  std::erase(children, "");
  if (children.size() > kMaxAskedChildren)
    return InvalidParam("child", absl::StrCat("more than ", kMaxAskedChildren, " children"));
  GAPLESS_ASSIGN_OR_RETURN(
      ChargedAnswer charged,
      call.runner.Evaluate(call.caller, call.params.Text("query"), timing, std::move(children)));
  Answer& answer = charged.answer;
  Reply reply{.charge = charged.charge,
              .warnings = std::exchange(answer.warnings, {}),
              .infos = std::exchange(answer.infos, {})};
  if (answer.series.size() > limit) {
    answer.series.resize(limit);
    reply.warnings.emplace_back(kTruncatedWarning);
  }
  reply.write_data = [kept = std::move(answer), timing](Json& json, const http::ByteSink& sink) {
    return WriteAnswer(kept, timing.start, json, sink);
  };
  return reply;
}

}  // namespace

absl::StatusOr<Reply> AnswerInstantQuery(const Call& call) {
  GAPLESS_ASSIGN_OR_RETURN(const Time time, call.params.Moment("time", WallNow()));
  return AnswerQuery(call, promql::Timing::At(time));
}

absl::StatusOr<Reply> AnswerRangeQuery(const Call& call) {
  GAPLESS_ASSIGN_OR_RETURN(const Time start, call.params.Moment("start"));
  GAPLESS_ASSIGN_OR_RETURN(const Time end, call.params.Moment("end"));
  if (end < start) return InvalidParam("end", "end timestamp must not be before start time");
  GAPLESS_ASSIGN_OR_RETURN(const std::optional<Millis> step, call.params.Duration("step"));
  if (!step) return InvalidParam("step", "it is missing");
  if (*step <= Millis(0)) return InvalidParam("step", "it must be at least 1ms");
  if (std::cmp_greater((end - start) / *step, promql::kMaxRangeSteps)) {
    return absl::InvalidArgumentError(absl::StrCat("exceeded maximum resolution of ",
                                                   promql::kMaxRangeSteps,
                                                   " points per timeseries; raise the step"));
  }
  return AnswerQuery(call, {start, end, *step});
}

}  // namespace gapless::query_api
