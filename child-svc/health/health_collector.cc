#include "child-svc/health/health_collector.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include "absl/strings/str_split.h"
#include "child-svc/input/family_table.h"
#include "child-svc/input/series_text.h"
#include "child-svc/input/text_line.h"
#include "common/base/clock.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

struct HealthFigure {
  std::string_view metric;
  std::string_view label;  // The one that is kept. Series that differ in others are added up.
};

constexpr std::string_view kTimeToLoss = "gapless_store_time_to_loss_seconds";

constexpr auto kHealthFigures = std::to_array<HealthFigure>({
    {"gapless_config_last_reload_successful"},
    {"gapless_ingest_active_series"},
    {"gapless_ingest_max_series"},
    {"gapless_ingest_refused_samples_total", "cause"},
    {"gapless_replication_completion_ratio", "parent"},
    {"gapless_replication_oldest_unacked_age_seconds", "parent"},
    {"gapless_scrub_flaws"},
    {"gapless_store_disk_bytes"},
    {"gapless_store_failures_total"},
    {"gapless_store_free_bytes"},
    {"gapless_store_max_disk_bytes"},
    {"gapless_store_removed_samples_total", "reason"},
    {kTimeToLoss},
    {"gapless_store_writable"},
    {"process_resident_memory_bytes"},
    {"process_start_time_seconds"},
});

const HealthFigure* FigureOf(std::string_view metric) {
  const auto* found = std::ranges::find(kHealthFigures, metric, &HealthFigure::metric);
  return found == kHealthFigures.end() ? nullptr : found;
}

// The figures of a page of /metrics.
struct HealthPage {
  absl::Status AddLine(std::string_view line) {
    if (line.starts_with('#')) {
      GAPLESS_ASSIGN_OR_RETURN(const Comment comment, ParseComment(line, TextDialect::kPrometheus));
      if (FigureOf(comment.family) != nullptr) families.Add(comment);
      return absl::OkStatus();
    }
    const HealthFigure* figure = FigureOf(line.substr(0, line.find_first_of("{ ")));
    if (figure == nullptr) return absl::OkStatus();
    const std::string_view series = SeriesTextOf(line);
    SeriesParser parser;
    GAPLESS_RETURN_IF_ERROR(parser.Parse(series));
    GAPLESS_ASSIGN_OR_RETURN(const Labels labels, Labels::From(parser.labels()));
    GAPLESS_ASSIGN_OR_RETURN(const Reading reading,
                             ParseReading(line.substr(series.size()), TextDialect::kPrometheus));
    // A figure that names a child is about what this one stored under a former name.
    if (labels.Get(kChildLabel).empty()) {
      values[{figure, std::string(labels.Get(figure->label))}] += FromBits(reading.bits);
    }
    return absl::OkStatus();
  }

  FamilyTable families;
  std::map<std::pair<const HealthFigure*, std::string>, double> values;
};

}  // namespace

HealthCollector::HealthCollector(const Intake& intake, RowSink sink)
    : omissions_(intake.omissions),
      sink_(std::move(sink)),
      row_(std::string(kHealthJob), std::string(intake.child)),
      filter_(intake) {}

void HealthCollector::Start(Millis interval, std::function<std::string()> read_metrics) {
  periodic_.emplace(interval,
                    [this, read = std::move(read_metrics)] { Collect(read(), WallNow()); });
  periodic_->Wake();
}

void HealthCollector::Collect(std::string_view page, Time time) {
  HealthPage found;
  // The page is our own. A peer's name that no label can hold costs only its own figures.
  for (const absl::string_view line : absl::StrSplit(ToAbsl(page), '\n')) {
    found.AddLine(ToStd(line)).IgnoreError();
  }
  // A rule looks far back for the last word of a site that seldom sends. If this series just ended
  // when the danger passed, the rule would go on finding the danger.
  found.values.try_emplace({FigureOf(kTimeToLoss), ""}, std::numeric_limits<double>::infinity());

  row_.Begin(time);
  for (const auto& [key, value] : found.values) {
    const auto& [figure, label_value] = key;
    MetricSpec spec{.name = figure->metric};
    if (const Metadata* metadata = found.families.Find(figure->metric)) {
      spec.type = metadata->type;
      spec.help = metadata->help;
    }
    const absl::Status added = label_value.empty()
                                   ? row_.Add(spec, {}, value)
                                   : row_.Add(spec, {{figure->label, label_value}}, value);
    added.IgnoreError();
  }
  const WriteBatch& passed = filter_.Apply(row_.End());
  omissions_.Add(kHealthOrigin, Omission::kFiltered, filter_.dropped());
  // The store reports why it cannot write, and counts what it refuses.
  sink_(passed, [](const WriteBatch& /*batch*/, const absl::StatusOr<WriteResult>& /*result*/) {});
}

}  // namespace gapless::child
