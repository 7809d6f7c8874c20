#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "child-svc/scrape/scrape_recorder.h"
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

constexpr const char* kOpenMetricsType = "Application/OpenMetrics-Text; version=1.0.0";

class ScrapeTest : public testing::Test, public FakeIntake {
 protected:
  // The new samples of a scrape one second after the last, without the target's usual labels.
  std::string Scrape(const absl::StatusOr<http::HttpReply>& reply) {
    sink.text.clear();
    sink.ended.clear();
    stamp_ += 1s;
    recorder_.Record({settings_, stamp_, reply, 1500us});
    stamps_taken_ += monitor_->TakeStampTaken() ? 1 : 0;
    for (std::string& name : sink.ended) name = Short(name);
    return Short(sink.text);
  }
  std::string Scrape(const std::string& body, const std::string& type = "") {
    return Scrape(http::HttpReply{.code = 200, .content_type = type, .body = body});
  }
  static std::string Short(const std::string& text) {
    return absl::StrReplaceAll(
        text, {{R"({instance="i",job="j"})", ""}, {R"(,instance="i",job="j")", ""}});
  }
  std::string error() const { return monitor_->status().error; }
  // Call this after a change to `target_`.
  void Configure() {
    settings_ = std::make_shared<TargetSettings>(TargetSettings::Of(target_, 1s));
  }

  ScrapeTarget target_{.job = "j", .instance = "i"};
  SharedSettings settings_ = std::make_shared<TargetSettings>(TargetSettings::Of(target_, 1s));
  std::shared_ptr<TargetMonitor> monitor_ = std::make_shared<TargetMonitor>(settings_);
  ScrapeRecorder recorder_{intake, Rows(), monitor_};
  Time stamp_;
  int stamps_taken_ = 0;
};

TEST_F(ScrapeTest, StoresSamplesMetadataAndAReport) {
  EXPECT_EQ(monitor_->status().up, std::nullopt);
  EXPECT_EQ(Scrape("# TYPE h histogram\n# HELP h Sizes.\nh_sum 1\nown 2 77"),
            "h_sum 1 1000\nown 2 77\nup 1 1000\nscrape_duration_seconds 0.0015 1000\n"
            "scrape_samples_scraped 2 1000\n");
  EXPECT_EQ(sink.metadata["h_sum"], (Metadata{MetricType::kHistogram, "Sizes."}));
  Scrape("h_sum 1\n# HELP h_sum New.");
  EXPECT_EQ(sink.metadata["h_sum"].help, "New.");
  target_.honor_timestamps = false;
  Configure();
  EXPECT_THAT(Scrape("own 2 77"), StartsWith("own 2 3000\n"));
}

TEST_F(ScrapeTest, SetsTargetLabelsAsPrometheusDoes) {
  EXPECT_THAT(Scrape(R"(m{job="a",exported_job="b",instance=""} 1)"),
              StartsWith(R"(m{exported_exported_job="a",exported_job="b"} 1)"));
  target_.honor_labels = true;
  Configure();
  EXPECT_THAT(Scrape("n{job=\"a\"} 1\no{job=\"\"} 1"),
              StartsWith("n{instance=\"i\",job=\"a\"} 1 2000\no{instance=\"i\"} 1"));
}

TEST_F(ScrapeTest, EndsASeriesOnceUnlessItHasItsOwnTimes) {
  Scrape("a 1\nb{a=\"1\",b=\"2\"} 1\nown 1 1000\nc 1");
  Scrape("b{b=\"2\", a=\"1\"} 2\nc 2");
  EXPECT_THAT(sink.ended, ElementsAre("a"));
  EXPECT_THAT(Scrape("c 3\na 3\nb{a=\"1\",b=\"2\"} 4"),
              StartsWith("c 3 3000\na 3 3000\nb{a=\"1\",b=\"2\"} 4 3000\n"));
  EXPECT_THAT(sink.ended, IsEmpty());
}

TEST_F(ScrapeTest, AFailureEndsEverySeriesAndKeepsNoPartOfTheBody) {
  Scrape("a 1");
  EXPECT_THAT(Scrape("a 2\nnew 2\n", kOpenMetricsType),
              AllOf(StartsWith("up 0 2000\n"), Not(HasSubstr("new"))));
  EXPECT_THAT(sink.ended, ElementsAre("a"));
  EXPECT_THAT(error(), HasSubstr("# EOF"));
  EXPECT_THAT(Scrape(http::HttpReply{.code = 500, .body = "a 3"}), StartsWith("up 0"));
  EXPECT_THAT(sink.ended, IsEmpty());
  EXPECT_THAT(error(), HasSubstr("HTTP 500"));
  EXPECT_THAT(Scrape("a 4"), StartsWith("a 4 4000\nup 1"));
  EXPECT_EQ(error(), "");
  EXPECT_EQ(monitor_->status().failures, 2);
}

TEST_F(ScrapeTest, TheFirstOfARepeatedSeriesWins) {
  EXPECT_THAT(Scrape("m{a=\"1\"} 1\nm{a=\"1\",} 2\nm{a=\"1\"} 3 5\nm{a=\"1\"} 4\nup 7"),
              StartsWith("m{a=\"1\"} 1 1000\nm{a=\"1\"} 3 5\nup 7 1000\nscrape_"));
  EXPECT_EQ(Omitted("scrape", Omission::kRepeated), 2);
  EXPECT_EQ(error(), "");
}

TEST_F(ScrapeTest, KeepsTheGoodLinesAndHoldsTheErrorsTextStill) {
  EXPECT_THAT(Scrape("a{a=\"x\n\n# y\"} 1\nb{a=\"open} 1\nc{a=\"z\"} 2\nd 1,5"),
              StartsWith("a{a=\"x\\n\\n# y\"} 1 1000\nc{a=\"z\"} 2 1000\nup 1"));
  EXPECT_THAT(error(), StartsWith("2 bad lines; line 4: expected a closing quote"));
  Scrape("c 1\nd 1,6");
  EXPECT_THAT(error(), HasSubstr("line 4"));
  EXPECT_EQ(Omitted("scrape", Omission::kMalformed), 3);
}

TEST_F(ScrapeTest, ABadTypeCountsInEachScrape) {
  for (int i = 1; i <= 3; ++i) {
    EXPECT_THAT(Scrape("a 1\n# TYPE b nonsense\nb 1"), HasSubstr("up 1"));
    EXPECT_THAT(error(), StartsWith("1 bad lines; line 2"));
    EXPECT_EQ(Omitted("scrape", Omission::kMalformed), i);
  }
}

TEST_F(ScrapeTest, KeepsBoundsAsTheyAreWritten) {
  EXPECT_THAT(Scrape("# TYPE h histogram\nh_bucket{le=\"1\"} 1"), HasSubstr("le=\"1\"}"));
}

TEST_F(ScrapeTest, ReadsOpenMetrics) {
  EXPECT_THAT(Scrape("{\"a.b\"} 1 0.5 # {id=\"x\"} 1\n# EOF\n", kOpenMetricsType),
              HasSubstr(" 1 500\n"));
  EXPECT_THAT(sink.batch_sizes, ElementsAre(5));  // With the exemplar and the report.
  EXPECT_THAT(Scrape("# EOF\na 1", kOpenMetricsType), StartsWith("up 0"));
  EXPECT_THAT(error(), HasSubstr("after # EOF"));
}

TEST_F(ScrapeTest, FailsWithTheCause) {
  target_.max_samples = 2;
  Configure();
  EXPECT_THAT(Scrape("a 1\nb 1"), HasSubstr("up 1"));
  std::string noise = "a 1\n";
  for (size_t i = 0; i <= kMaxBadLinesPerScrape; ++i) noise += "?\n";
  for (const auto& [body, cause] :
       {std::pair<std::string, std::string>{"a 1\nb 1\nc 1", "max_samples of 2"},
        {noise, "limit of 10000"},
        {"<html>", "has no metrics; line 1"}}) {
    EXPECT_THAT(Scrape(body), StartsWith("up 0"));
    EXPECT_THAT(error(), HasSubstr(cause));
  }
  Scrape("a 1", "application/vnd.google.protobuf; proto=x");
  EXPECT_THAT(error(), HasSubstr("protobuf"));
}

TEST_F(ScrapeTest, OnlyAConflictAtItsOwnStampMovesTheSchedule) {
  Scrape("a 1\nown 1 5");
  Scrape("a 1\nown 2 5");
  EXPECT_EQ(stamps_taken_, 0);
  stamp_ -= 1s;
  Scrape("a 2");
  EXPECT_EQ(stamps_taken_, 1);
}

TEST_F(ScrapeTest, CountsAScrapeThatTheStoreCannotWrite) {
  Scrape("a 1");
  sink.failure = absl::UnavailableError("full");
  Scrape("a 2\nbad");
  EXPECT_EQ(error(), "full");
  EXPECT_EQ(monitor_->status().skipped, 1);
}

TEST_F(ScrapeTest, FiltersEachSeriesWhereverItMoves) {
  filter = {.keep = {*Selector::Parse("m"), *Selector::Parse(R"({a="1",child="edge"})")},
            .drop = {*Selector::Parse(R"({a=~"2|3"})")}};
  sink.oldest = FromUnixMillis(10);
  EXPECT_EQ(Scrape("x 1\nm{a=\"2\"} 1\nm{a=\"4\"} 1 5\nm 1\nn{a=\"1\"} 1"),
            "m 1 1000\nn{a=\"1\"} 1 1000\n");
  EXPECT_THAT(error(), HasSubstr(R"(a=\"4\"}": timestamp 5)"));
  EXPECT_EQ(Omitted("scrape", Omission::kFiltered), 5);
  Scrape("m 2\nn{a=\"1\"} 2");
  EXPECT_EQ(Scrape("m 3\nn{a=\"1\"} 3"), "m 3 3000\nn{a=\"1\"} 3 3000\n");
}

}  // namespace
}  // namespace gapless::child
