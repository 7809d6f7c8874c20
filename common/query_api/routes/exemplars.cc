// The route that gives the exemplars of the series in a query.

#include <map>
#include <utility>

#include "common/base/status.h"
#include "common/model/exemplar.h"
#include "common/query/scan.h"
#include "common/query_api/lookup/lookup.h"
#include "common/query_api/routes/routes.h"

namespace gapless::query_api {
namespace {

using ExemplarsBySeries = std::map<Labels, std::vector<std::pair<Time, Exemplar>>>;

absl::StatusOr<ExemplarsBySeries> ReadExemplars(store::Store& store, Job& job, query::Query query) {
  constexpr size_t kBytesPerItem = 128;
  for (Selector& selector : query.selectors) {
    for (const ValueKind other : {ValueKind::kFloat, ValueKind::kHistogram}) {
      selector.Exclude({kKindLabel, WithKind({}, other).Get(kKindLabel)});
    }
  }
  ExemplarsBySeries found;
  query::Scan scan(store, std::move(query));
  for (size_t bytes = query::Scan::kWorkingBytes;;) {
    GAPLESS_RETURN_IF_ERROR(job.Check());
    GAPLESS_RETURN_IF_ERROR(job.Reserve(bytes));
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows) return found;
    const query::PartNames& names = *rows->names;
    for (const auto& [dimension, points, payloads] : rows->columns) {
      const Labels plain = WithKind(names.dimensions[dimension], ValueKind::kFloat);
      const auto [series, is_new] =
          found.try_emplace(SeriesView{names.child, names.labels, plain, {}}.ToLabels());
      if (is_new) bytes += kBytesPerItem + series->first.packed().size();
      for (const Point point : points) {
        for (Exemplar& exemplar : ExemplarsIn(payloads.Find(point.bits))) {
          bytes += kBytesPerItem + exemplar.labels.packed().size();
          series->second.emplace_back(point.time, std::move(exemplar));
        }
      }
    }
  }
}

absl::Status WriteExemplars(const ExemplarsBySeries& all, Json& json, const http::ByteSink& sink) {
  json.Raw("[");
  for (const auto& [series, exemplars] : all) {
    if (exemplars.empty()) continue;
    json.Next().Raw(R"({"seriesLabels":)").Object(series).Raw(R"(,"exemplars":[)");
    for (const auto& [time, exemplar] : exemplars) {
      json.Next().Raw(R"({"labels":)").Object(exemplar.labels);
      json.Raw(R"(,"value":)").Float(FromBits(exemplar.bits));
      GAPLESS_RETURN_IF_ERROR(
          json.Raw(R"(,"timestamp":)").Timestamp(time).Raw("}").FlushIfLong(sink));
    }
    json.Raw("]}");
  }
  json.Raw("]");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Reply> AnswerExemplars(const Call& call) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, call.params.Range());
  if (range.empty()) return InvalidParam("end", "end timestamp must not be before start time");
  return call.Run([&](Job& job) -> absl::StatusOr<Reply> {
    GAPLESS_ASSIGN_OR_RETURN(
        const promql::Query parsed,
        ParseQuery(job, call.params.Text("query"), promql::Timing::At(range.before)));
    query::Query query{call.caller.only_child, parsed.selectors(), range.Intersect(kAllTime)};
    ExemplarsBySeries found;
    if (!query.selectors.empty()) {
      GAPLESS_ASSIGN_OR_RETURN(found, ReadExemplars(call.runner.store(), job, std::move(query)));
    }
    return Reply{.write_data = std::bind_front(WriteExemplars, std::move(found))};
  });
}

}  // namespace gapless::query_api
