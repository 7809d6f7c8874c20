#include "parent-svc/status_page/plot_lacks.h"

#include <re2/re2.h>

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "parent-svc/status_page/gap_digest.h"
#include "parent-svc/status_page/span_set.h"

namespace gapless::status_page {
namespace {

bool HasAtModifier(std::string query) {
  static const RE2 kStringOrComment(R"re("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*)re");
  RE2::GlobalReplace(&query, kStringOrComment, "");
  return absl::StrContains(query, '@');
}

// Only what lies `within` counts. `shade` adds the times of the plot that a span bears on.
void PutLacks(std::span<const query_api::Shortfall> shortfalls, TimeRange within,
              absl::FunctionRef<void(TimeRange span, SpanSet& shades)> shade,
              page::v1::Plot& plot) {
  for (const query_api::Shortfall& shortfall : shortfalls) {
    page::v1::Lack lack;
    SpanSet shades;
    for (TimeRange span : shortfall.spans) {
      span = span.Intersect(within);
      if (span.empty()) continue;
      PutPageSpan(span, *lack.add_spans());
      lack.set_seconds(lack.seconds() + std::chrono::duration<double>(span.length()).count());
      shade(span, shades);
    }
    if (lack.spans().empty()) continue;
    for (const TimeRange span : shades.Spans()) PutPageSpan(span, *lack.add_shades());
    lack.set_state(static_cast<v1::CoverageState>(shortfall.lack.state()));
    lack.set_explanation(std::string(shortfall.lack.Explain()));
    for (const std::string& child : shortfall.children) lack.add_children(child);
    lack.set_child_count(shortfall.children.size() + shortfall.more_children);
    *plot.add_lacks() = std::move(lack);
  }
}

}  // namespace

void PutLacksOfSamples(std::span<const query_api::Shortfall> shortfalls, TimeRange range,
                       page::v1::Plot& plot) {
  PutLacks(shortfalls, range, [](TimeRange span, SpanSet& shades) { shades.Add(span); }, plot);
}

void PutLacksOfSteps(std::span<const query_api::Shortfall> shortfalls, const PlotQuery& query,
                     std::span<const promql::Windows> reads, page::v1::Plot& plot) {
  const promql::Timing timing = query.timing();
  const bool has_at = HasAtModifier(query.text);
  const auto shade = [&](TimeRange span, SpanSet& shades) {
    for (const promql::Windows& windows : reads) {
      if (!windows.Overlaps(span)) continue;
      const bool follows_steps =
          windows.ends.interval == timing.step &&
          windows.ends.last() - windows.ends.first == timing.end - timing.start;
      if (has_at && !follows_steps) {
        shades.Add(query.range);
        continue;
      }
      // The step at t reads from (t + early, t + late], through subqueries too.
      const Millis early = windows.hull().after - timing.start;
      const Millis late = windows.hull().before - timing.end;
      TimeRange steps{span.after - late, span.before - early - Millis(1)};
      if (steps.before >= timing.end) steps.before = query.range.before;
      shades.Add(steps.Intersect(query.range));
    }
  };
  PutLacks(shortfalls, kAllTime, shade, plot);
}

}  // namespace gapless::status_page
