#include "child-svc/import/importer.h"
#include "child-svc/remote_write/request_writer.h"
#include "child-svc/scrape/exposition.h"
#include "common/base/status.h"
#include "tests/bench/report.h"
#include "tests/bench/tool/bodies.h"

// From a body to a batch for the store.
namespace gapless {
namespace {

constexpr size_t kRowsPerRequest = 5;

const Trace& Rows() {
  static const Trace trace = MakeBacklog(2000, 200);
  return trace;
}

struct CountingSink final : SampleSink {
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    samples += batch.samples.size();
    return WriteResult{.stored = batch.samples.size()};
  }

  size_t samples = 0;
};

void ParseImport(benchmark::State& state) {
  const std::string text = ImportText(Rows(), 0, Rows().times.size());
  while (state.KeepRunning()) {
    CountingSink sink;
    child::Importer importer(sink, "edge", {});
    GAPLESS_CHECK(importer.Feed(text).ok() && importer.Finish().ok());
    GAPLESS_CHECK(sink.samples == Rows().samples());
  }
  Report(state, Rows().samples(), text.size());
}

void ParseScrape(benchmark::State& state) {
  const std::string page = ExporterPage(Rows(), 0);
  const child::SharedSettings target = std::make_shared<child::TargetSettings>(
      child::TargetSettings::Of({.job = "bench", .instance = "edge"}, std::chrono::seconds(1)));
  child::TargetSeries series("edge");
  for (Time time; state.KeepRunning();) {
    series.Begin(target, time += std::chrono::seconds(1));
    GAPLESS_CHECK(child::ReadExposition(page, "text/plain", series).ok());
    GAPLESS_CHECK(series.End().samples.size() == Rows().series.size());
    series.Rest();
  }
  Report(state, Rows().series.size(), page.size());
}

void ParseRemoteWrite(benchmark::State& state) {
  const std::string request = WriteRequests(Rows()).ByRow(0, kRowsPerRequest);
  const size_t samples = kRowsPerRequest * Rows().series.size();
  const child::SeriesFilter filter;
  CountingSink sink;
  child::Omissions omissions;
  child::KnownFamilies families;
  child::KnownSeries known;
  while (state.KeepRunning()) {
    child::RequestWriter writer({"edge", filter, sink, omissions}, families, known);
    GAPLESS_CHECK(writer.Write(child::RemoteWriteVersion::k1, request).ok());
    GAPLESS_CHECK(writer.report().written[0] == samples);
  }
  Report(state, samples, request.size());
}

BENCHMARK(ParseImport);
BENCHMARK(ParseScrape);
BENCHMARK(ParseRemoteWrite);

}  // namespace
}  // namespace gapless
