#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "child-svc/scrape/histogram_shapes.h"
#include "child-svc/scrape/scrape_recorder.h"
#include "child-svc/scrape_config/config.h"
#include "tests/unit/child/fake_intake.h"

namespace gapless::child {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kOpen = "application/openmetrics-text";

class JobTest : public testing::Test, public FakeIntake {
 protected:
  // `keys` are those of a job, in YAML's flow style.
  void Configure(const std::string& keys, LabelMap labels = {}, LabelMap external = {}) {
    const ScrapeJob job = ParseScrapeConfig("scrape_configs: [{job_name: j, " + keys + "}]", "/p")
                              .value()
                              .config.jobs.at(0);
    settings_ = std::make_shared<TargetSettings>(
        TargetSettings{.job = std::make_shared<ScrapeJob>(job),
                       .external_labels = std::make_shared<LabelMap>(std::move(external)),
                       .labels = std::move(labels),
                       .timeout = job.timeout,
                       .histograms = job.histograms});
    monitor_->SetSettings(settings_);
  }

  // The new samples of a scrape one second after the last.
  std::string Scrape(const std::string& body, const std::string& type = "text/plain") {
    sink.text.clear();
    sink.ended.clear();
    recorder_.Record({settings_, stamp_ += 1s,
                      http::HttpReply{.code = 200, .content_type = type, .body = body}});
    return absl::StrReplaceAll(sink.text, {{"\"", "'"}});
  }

  // Those of the last row.
  std::vector<std::string> Payloads(ValueKind kind) const {
    std::vector<std::string> all;
    for (const auto& [series, point] : row_.samples) {
      if (KindOf(row_.series[series].dimension) != kind) continue;
      all.emplace_back(row_.payloads.Find(point.bits));
    }
    return all;
  }
  std::string error() const { return monitor_->status().error; }

  SharedSettings settings_;
  std::shared_ptr<TargetMonitor> monitor_ = std::make_shared<TargetMonitor>(nullptr);
  WriteBatch row_;
  ScrapeRecorder recorder_{intake,
                           [this](const WriteBatch& row, const RowWritten& written) {
                             row_ = row;
                             written(row, sink.Write(row, ""));
                           },
                           monitor_};
  Time stamp_;
};

TEST_F(JobTest, RelabelsAfterTheTargetsLabelsAndBeforeTheExternalOnes) {
  Configure(
      "metric_relabel_configs: [{source_labels: [__name__], regex: x, action: drop},"
      "{source_labels: [rack, site], target_label: both}]",
      {{"rack", "r"}}, {{"site", "s"}, {"rack", "no"}});
  const std::string body = "a{rack=\"own\"} 1\nx 1\nb{site=\"own\"} 1";
  EXPECT_EQ(Scrape(body),
            "a{both='r;',exported_rack='own',rack='r',site='s'} 1 1000\n"
            "b{both='r;own',rack='r',site='own'} 1 1000\n"
            "up{rack='r',site='s'} 1 1000\n"
            "scrape_duration_seconds{rack='r',site='s'} 0 1000\n"
            "scrape_samples_scraped{rack='r',site='s'} 3 1000\n"
            "scrape_samples_post_metric_relabeling{rack='r',site='s'} 2 1000\n"
            "scrape_series_added{rack='r',site='s'} 2 1000\n");
  EXPECT_THAT(Scrape(body), HasSubstr("added{rack='r',site='s'} 0"));
}

TEST_F(JobTest, NewRulesEndOnlyTheSeriesThatTheyChange) {
  Configure("");
  Scrape("a 1\nb 1\nc 1");
  Configure(
      "metric_relabel_configs: [{source_labels: [__name__], regex: b, target_label: x,"
      " replacement: y}]");
  EXPECT_THAT(Scrape("a 2\nb 2"), StartsWith("a 2 2000\nb{x='y'} 2 2000\n"));
  EXPECT_THAT(sink.ended, ElementsAre("b", "c"));
  EXPECT_THAT(Scrape("a 3\nb 3"), StartsWith("a 3 3000\nb{x='y'} 3 3000\n"));
  EXPECT_THAT(sink.ended, IsEmpty());
  EXPECT_EQ(row_.series.size(), 7);
}

TEST_F(JobTest, EachLimitFailsTheScrapeJustPastIt) {
  for (const auto& [limit, good, bad] : std::vector<std::array<std::string, 3>>{
           {"sample_limit: 2", "a 1\nb 1\ndropped 1", "a 1\nb 1\nc 1"},
           {"label_limit: 2", R"(a{b="1"} 1)", R"(a{b="1",c="1"} 1)"},
           {"label_name_length_limit: 8", R"(a{b2345678="1"} 1)", R"(a{b23456789="1"} 1)"},
           {"label_value_length_limit: 2", "ab 1\ndropped 1", "abc 1"}}) {
    Configure(limit +
              ", metric_relabel_configs: [{source_labels: [__name__], regex: d.*, action: drop}]");
    EXPECT_THAT(Scrape(good), HasSubstr("\nup 1"));
    EXPECT_THAT(Scrape(bad), StartsWith("up 0"));
    EXPECT_THAT(error(), HasSubstr(limit.substr(0, limit.find(':'))));
  }
}

TEST_F(JobTest, ATargetThatKeepsFailingKeepsFewSeries) {
  Configure("sample_limit: 100");
  for (int scrape = 0; scrape < 100; ++scrape) {
    std::string body;
    for (int i = 0; i < 150; ++i) absl::StrAppend(&body, "m", scrape, "_", i, " 1\n");
    ASSERT_THAT(Scrape(body), AllOf(StartsWith("up 0"), HasSubstr("relabeling 150 ")));
    ASSERT_LT(row_.series.size(), 1200);
  }
}

TEST_F(JobTest, NeedsAContentTypeOrAFallback) {
  Configure("");
  EXPECT_THAT(Scrape("a 1", "text/html"), StartsWith("up 0"));
  EXPECT_THAT(error(), HasSubstr("fallback_scrape_protocol"));
  Configure("fallback_scrape_protocol: OpenMetricsText1.0.0, extra_scrape_metrics: true");
  EXPECT_THAT(Scrape("a 1 5\n# EOF", ""),
              AllOf(StartsWith("a 1 5000\n"), HasSubstr("scrape_body_size_bytes 11 ")));
}

TEST_F(JobTest, EndsASeriesWithTimestampsOnlyIfAskedTo) {
  for (const bool tracks : {false, true}) {
    Configure(absl::StrCat("track_timestamps_staleness: ", tracks ? "true" : "false"));
    Scrape("a 1 5");
    Scrape("");
    EXPECT_EQ(sink.ended.size(), tracks ? 1 : 0);
  }
}

TEST_F(JobTest, AnInvalidNameCostsOnlyItsSample) {
  Configure("metric_name_validation_scheme: legacy");
  EXPECT_THAT(Scrape("{\"a.b\"} 1\nc{\"d.e\"=\"1\"} 1\nf:g 1"), StartsWith("f:g 1 1000\nup 1"));
  EXPECT_THAT(error(), StartsWith("2 bad lines"));
}

TEST_F(JobTest, NormalisesBoundsByTheTypeOfTheirFamily) {
  Configure("");
  EXPECT_THAT(Scrape("# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"x\"} 1\n"
                     "# TYPE s summary\ns{quantile=\"0.50\",le=\"1\"} 1\n"
                     "# TYPE g gauge\ng{le=\"1\"} 1"),
              StartsWith("h_bucket{le='1.0'} 1 1000\nh_bucket{le='x'} 1 1000\n"
                         "s{le='1',quantile='0.5'} 1 1000\ng{le='1'} 1 1000\n"));
}

TEST(FormatBound, WritesAsGoDoes) {
  for (const auto& [bound, text] :
       std::vector<std::pair<double, std::string>>{{-0.0, "0.0"},
                                                   {-1, "-1.0"},
                                                   {0.0001, "0.0001"},
                                                   {0.000099, "9.9e-05"},
                                                   {999999, "999999.0"},
                                                   {1e6, "1e+06"},
                                                   {1048576, "1.048576e+06"},
                                                   {HUGE_VAL, "+Inf"}}) {
    EXPECT_EQ(FormatBound(bound), text);
  }
}

TEST_F(JobTest, AnExemplarThatRepeatsIsStoredOnce) {
  Configure("");
  const auto exemplars = [&](const std::string& id) {
    Scrape("a_total 1 # {id=\"" + id + "\"} 2\nb_total 1 # {id=\"x\"} 2 0.5\n# EOF", kOpen);
    return Payloads(ValueKind::kExemplar).size();
  };
  EXPECT_EQ(exemplars("x"), 2);
  EXPECT_EQ(exemplars("x"), 0);
  Scrape("cut", kOpen);
  EXPECT_THAT(sink.ended, ElementsAre("a_total", "b_total"));
  EXPECT_EQ(exemplars("x"), 0);
  sink.failure = absl::UnavailableError("full");
  EXPECT_EQ(exemplars("y"), 1);
  sink.failure = absl::OkStatus();
  EXPECT_EQ(exemplars("y"), 2);
}

TEST_F(JobTest, ConvertsClassicHistogramsAndSkipsOneThatIsWrong) {
  Configure("convert_classic_histograms_to_nhcb: true");
  EXPECT_THAT(Scrape(R"(# TYPE h histogram
h_bucket{a="1",le="2"} 3
h_bucket{le="1",a="1"} 1
h_bucket{a="1",le="+Inf"} 3
h_sum{a="1"} 4.5
h_count{a="1"} 3
h_bucket{a="2",le="1"} 2
h_bucket{a="2",le="+Inf"} 1
h_bucket{a="3",le="1"} 0.5)"),
              AllOf(Not(HasSubstr("h_")), HasSubstr("scraped 2 ")));
  EXPECT_THAT(error(), HasSubstr("less than the one below"));
  EXPECT_THAT(Payloads(ValueKind::kHistogram),
              ElementsAre(PayloadOf(Histogram{.schema = kCustomBucketsSchema,
                                              .count = 3,
                                              .sum = 4.5,
                                              .positive = {{{0, 2}}, {1, 2}},
                                              .custom_values = {1, 2}}),
                          PayloadOf(Histogram{.is_float = true,
                                              .schema = kCustomBucketsSchema,
                                              .count = ToBits(0.5),
                                              .positive = {{{0, 1}}, {ToBits(0.5)}},
                                              .custom_values = {1}})));
}

TEST(Compacted, LeavesOutLongRunsOfEmptyBuckets) {
  const Buckets buckets{{{-3, 3}, {1, 6}}, {0, 5, 0, 6, 0, 0, 0, 7, 0}};
  EXPECT_EQ(Compacted(buckets).value(), (Buckets{{{-2, 1}, {2, 1}, {3, 1}}, {5, 6, 7}}));
  EXPECT_EQ(Compacted(buckets, 2).value(), (Buckets{{{-2, 4}, {3, 1}}, {5, 0, 0, 6, 7}}));
  EXPECT_FALSE(Compacted({{{0, 2}}, {1}}).ok());
  EXPECT_FALSE(Compacted({{{0, 1}, {-1, 1}}, {1, 1}}).ok());
}

}  // namespace
}  // namespace gapless::child
