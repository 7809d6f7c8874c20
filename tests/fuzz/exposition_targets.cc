#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "child-svc/scrape/exposition.h"
#include "common/base/status.h"
#include "common/model/exemplar.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

// Scrapes a body twice. The second time, each series is known, and the samples are the same.
void ScrapeTwice(std::string_view body, const char* content_type, child::TargetSettings settings) {
  const auto target = std::make_shared<const child::TargetSettings>(std::move(settings));
  child::TargetSeries series("edge");
  std::vector<std::pair<SeriesName, uint64_t>> first;
  for (const bool is_first : {true, false}) {
    series.Begin(target, FromUnixMillis(1'700'000'000'000));
    const auto read = child::ReadExposition(body, content_type, series);
    if (!read.ok()) return;
    child::FamilyTable families;
    if (read->add_families) read->add_families(families);
    series.Describe(families);
    const WriteBatch& row = series.End();
    std::vector<std::pair<SeriesName, uint64_t>> samples;
    for (const auto& [index, point] : row.samples) {
      const SeriesName& name = row.series.at(index);
      const std::string_view payload = row.payloads.Find(point.bits);
      if (KindOf(name.dimension) == ValueKind::kExemplar) {
        GAPLESS_CHECK(is_first && !ExemplarsIn(payload).empty());
        continue;
      }
      if (KindOf(name.dimension) == ValueKind::kHistogram && point.bits != kStaleMarkerBits) {
        GAPLESS_CHECK(HistogramIn(payload).Validate().ok());
      }
      samples.emplace_back(name, point.bits);
    }
    GAPLESS_CHECK(is_first || (samples == first && series.counts().new_series == 0));
    first = std::move(samples);
    series.Rest();
  }
}

// The first byte chooses the job's settings.
void ScrapeAsJob(std::string_view input, const char* content_type) {
  FuzzInput bytes(input);
  const auto bit = [choice = bytes.Byte()](int index) { return (choice >> index & 1) != 0; };
  const child::ScrapeJob job{.honor_labels = bit(4),
                             .native_histogram_bucket_limit = bit(5) ? 3U : 0U,
                             .native_histogram_min_bucket_factor = bit(6) ? 2.0 : 0.0};
  ScrapeTwice(bytes.rest(), content_type,
              {.job = std::make_shared<child::ScrapeJob>(job),
               .labels = {{"job", "job"}},
               .histograms = {bit(0), bit(1), bit(2), bit(3)}});
}

}  // namespace

void FuzzScrape(std::string_view input) {
  for (const char* content_type : {"text/plain", "application/openmetrics-text"}) {
    ScrapeTwice(input, content_type,
                child::TargetSettings::Of({.job = "job", .instance = "instance"}, Millis(1)));
  }
}

void FuzzOpenMetricsScrape(std::string_view input) {
  ScrapeAsJob(input, "application/openmetrics-text");
}

void FuzzProtobufScrape(std::string_view input) {
  ScrapeAsJob(input, "application/vnd.google.protobuf");
}

}  // namespace gapless
