#include <string>

#include "child-svc/otlp/export.h"
#include "child-svc/otlp/json.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/plain_name.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

// Refuses every third sample, so that refusals are accounted for too.
class CheckingSink final : public SampleSink {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    WriteResult result;
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      const auto& [series, point] = batch.samples[i];
      const SeriesName& name = batch.series.at(series);
      GAPLESS_CHECK(CheckChartLabels(name.chart).ok() && CheckDimensionLabels(name.dimension).ok());
      GAPLESS_CHECK(IsPlainName(name.chart.Get(kNameLabel), NameKind::kMetric));
      if (KindOf(name.dimension) == ValueKind::kHistogram && point.bits != kStaleMarkerBits) {
        const Histogram histogram = HistogramIn(batch.payloads.Find(point.bits));
        GAPLESS_CHECK(histogram.Validate().ok());
        GAPLESS_CHECK(histogram.schema >= kMinSchema && histogram.schema <= kMaxSchema);
      }
      if (i % 3 == 0) result.Refuse(i, RefusalCause::kConflict);
    }
    for (const auto& [chart, metadata] : batch.descriptions)
      GAPLESS_CHECK(IsValidUtf8(metadata.help));
    return result;
  }
};

// Returns whether the message was whole.
bool WriteAndCheck(std::string_view message) {
  const child::SeriesFilter filter;
  CheckingSink sink;
  child::Omissions omissions;
  const auto partial = child::otlp::WriteExport({"edge", filter, sink, omissions}, message);
  GAPLESS_CHECK(IsValidUtf8(partial.ok() ? partial->message : MessageOf(partial.status())));
  GAPLESS_CHECK(!partial.ok() || partial->rejected_points == 0 || !partial->message.empty());
  return partial.ok();
}

}  // namespace

void FuzzOtlp(std::string_view input) { WriteAndCheck(input); }

// Whatever JSON is accepted becomes a whole message.
void FuzzOtlpJson(std::string_view input) {
  const auto message = child::otlp::JsonToProtobuf(std::string(input));
  GAPLESS_CHECK(message.ok() ? WriteAndCheck(*message) : IsValidUtf8(MessageOf(message.status())));
}

}  // namespace gapless
