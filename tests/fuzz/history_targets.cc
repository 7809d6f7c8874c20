#include <string>

#include "child-svc/import/importer.h"
#include "common/base/status.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

// Keeps all that it is given as bytes, and checks that each exemplar has its payload.
class TranscriptSink final : public SampleSink {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    for (const auto& [series, point] : batch.samples) {
      const SeriesName& name = batch.series.at(series);
      GAPLESS_CHECK(CheckChartLabels(name.chart).ok());
      if (KindOf(name.dimension) == ValueKind::kExemplar) {
        GAPLESS_CHECK(!ExemplarsIn(batch.payloads.Find(point.bits)).empty());
      }
      absl::StrAppend(&transcript, ToAbsl(name.chart.packed()), ToAbsl(name.dimension.packed()),
                      ToUnixMillis(point.time), " ", point.bits, "\n");
    }
    return WriteResult{.stored = batch.samples.size()};
  }

  std::string transcript;
};

std::string TranscriptOf(std::string_view body, child::TextDialect dialect, size_t chunk_bytes,
                         size_t batch_samples) {
  TranscriptSink sink;
  child::Importer importer(sink, "edge", Time(), {.batch_samples = batch_samples}, {}, dialect);
  for (FuzzInput chunks(body); !chunks.empty();) {
    if (!importer.Feed(chunks.Take(chunk_bytes)).ok()) return "";
  }
  const std::string report = importer.Finish().value().ToText();
  return report + sink.transcript;
}

// Neither the ends of chunks nor those of batches change anything.
void CheckHistory(std::string_view body, child::TextDialect dialect) {
  GAPLESS_CHECK(TranscriptOf(body, dialect, body.size(), kBatchSamples) ==
                TranscriptOf(body, dialect, 3, 5));
}

}  // namespace

void FuzzOpenMetrics(std::string_view input) {
  CheckHistory(input, child::TextDialect::kOpenMetrics);
}

// With its start given, each input reaches the JSON parser.
void FuzzJsonLines(std::string_view input) {
  CheckHistory(R"({"metric":)" + std::string(input), child::TextDialect::kPrometheus);
}

}  // namespace gapless
