#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "child-svc/import/importer.h"
#include "common/base/status.h"
#include "tests/unit/child/fake_sink.h"

namespace gapless::child {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class FormatsTest : public testing::Test, public SampleSink {
 protected:
  // Keeps the exemplars, and passes the floats on.
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) override {
    WriteBatch floats = batch;
    std::erase_if(floats.samples, [&](const WriteBatch::Entry& sample) {
      const SeriesName& name = batch.series.at(sample.series);
      if (KindOf(name.dimension) != ValueKind::kExemplar) return false;
      for (const Exemplar& one : ExemplarsIn(batch.payloads.Find(sample.point.bits))) {
        exemplars_.push_back(absl::StrCat(TextOf(name), " ", ToAbsl(one.labels.Get("id")), " ",
                                          FromBits(one.bits), " ",
                                          ToUnixMillis(sample.point.time)));
      }
      return true;
    });
    for (const auto& [series, point] : floats.samples) bits_.push_back(point.bits);
    return sink_.Write(floats, origin);
  }

  std::string Send(std::string_view body, TextDialect dialect = TextDialect::kPrometheus,
                   ImportLimits limits = {}) {
    Importer importer(*this, "shop", FromUnixMillis(9000), limits, {}, dialect);
    for (size_t i = 0; i < body.size(); i += 7) EXPECT_TRUE(importer.Feed(body.substr(i, 7)).ok());
    const ImportReport report = importer.Finish().value();
    return report.is_whole() ? "" : report.ToText();
  }

  std::string SendOpenMetrics(std::string_view body, ImportLimits limits = {}) {
    return Send(body, TextDialect::kOpenMetrics, limits);
  }

  // One line of the series m, at the times 1, 2 and so on.
  std::string SendValues(const std::vector<std::string>& values, ImportLimits limits = {}) {
    std::vector<size_t> times(values.size());
    std::iota(times.begin(), times.end(), 1);
    return Send(absl::StrCat(R"({"metric":{"__name__":"m"},"values":[)", absl::StrJoin(values, ","),
                             R"(],"timestamps":[)", absl::StrJoin(times, ","), "]}"),
                TextDialect::kPrometheus, limits);
  }

  FakeSink sink_;
  std::vector<uint64_t> bits_;
  std::vector<std::string> exemplars_;
};

TEST_F(FormatsTest, TakesEveryTypeOfOpenMetrics) {
  EXPECT_EQ(SendOpenMetrics("# TYPE c counter\n# UNIT c s\nc_total 1 1.001\nc_created 7 1.001\n"
                            "# TYPE g gaugehistogram\ng_gsum 2\n# TYPE i info\ni_info 1\n"
                            "# TYPE s stateset\ns{s=\"a\"} 0\n# TYPE u unknown\nu 3 2\n# EOF"),
            "");
  EXPECT_EQ(sink_.text,
            "c_total 1 1001\nc_created 7 1001\ng_gsum 2 9000\ni_info 1 9000\n"
            "s{s=\"a\"} 0 9000\nu 3 2000\n");
  EXPECT_EQ(sink_.metadata["c_total"].type, MetricType::kCounter);
  EXPECT_EQ(sink_.metadata["g_gsum"].type, MetricType::kGaugeHistogram);
  EXPECT_EQ(sink_.metadata["i_info"].type, MetricType::kInfo);
  EXPECT_EQ(sink_.metadata["s"].type, MetricType::kStateSet);
}

TEST_F(FormatsTest, StoresExemplarsBesideTheirSamples) {
  EXPECT_EQ(SendOpenMetrics("a 1 1 # {id=\"x\"} 5 0.5\na 2 2 # {id=\"y\"} 6\na 3 3 # {id=z} 7\n"
                            "a 4 4 # {id=\"w\"} 8\n# EOF\n",
                            {.batch_samples = 3}),
            "stored 4, duplicate 0, refused 1\nline 3: in the exemplar, expected a label value in "
            "straight double quotes, found \"z}\"; its sample is kept\n");
  EXPECT_EQ(sink_.text, "a 1 1000\na 2 2000\na 3 3000\na 4 4000\n");
  EXPECT_THAT(exemplars_, ElementsAre("a x 5 500", "a y 6 2000", "a w 8 4000"));
}

TEST_F(FormatsTest, OpenMetricsThatIsCutAnywhereIsReportedAndStoresNothingWrong) {
  const std::string body = "# TYPE a gauge\na 12345 10.5\nb 678 10.5\n# EOF";
  for (size_t length = 0; length < body.size(); ++length) {
    EXPECT_THAT(SendOpenMetrics(body.substr(0, length)), HasSubstr("cut short")) << length;
  }
  EXPECT_EQ(sink_.text, "a 12345 10500\nb 678 10500\n");
  EXPECT_EQ(SendOpenMetrics("\xef\xbb\xbf" + body + "\r\n" + body + "\r\n\r\n"), "");
  EXPECT_THAT(SendOpenMetrics(body + "\nc 1\n"), HasSubstr("cut short"));
}

TEST_F(FormatsTest, AdvisesALongerRetentionOnlyWhereThatWouldHelp) {
  sink_.oldest = FromUnixMillis(1'700'000'000'000);
  EXPECT_THAT(Send("a 1 1600000000000\na 1 1600000000\n"), HasSubstr("\n1 samples are older"));
  EXPECT_THAT(Send("a 1 1600000000\n"), Not(HasSubstr("--retention")));
  EXPECT_THAT(Send("a 1 1600000000\n# EOF\n"), HasSubstr("application/openmetrics-text"));
  EXPECT_THAT(SendOpenMetrics("a 1 5\n# EOF\n"), HasSubstr("timestamp 5 is before March 1973"));
}

TEST_F(FormatsTest, ReadsJsonValuesToTheBit) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  EXPECT_EQ(SendValues({"-0", " 1e+21 ", "18446744073709551616", "5e-324", "\"0.1\"", "+Inf",
                        "-Inf", "\"Infinity\"", "-Infinity", "\"NaN\"", "null"}),
            "");
  EXPECT_THAT(bits_, ElementsAre(ToBits(-0.0), ToBits(1e21), ToBits(0x1p64), 1, ToBits(0.1),
                                 ToBits(kInf), ToBits(-kInf), ToBits(kInf), ToBits(-kInf),
                                 kPlainNanBits, kStaleMarkerBits));
}

TEST_F(FormatsTest, ALoneNanOfVmctlIsAStaleMarker) {
  EXPECT_EQ(SendValues({"NaN", "0", "NaN", "NaN", "0", "NaN"}), "");
  EXPECT_THAT(bits_,
              ElementsAre(kStaleMarkerBits, 0, kPlainNanBits, kPlainNanBits, 0, kStaleMarkerBits));
}

TEST_F(FormatsTest, ALoneNanOfADumpIsAStaleMarkerWhereverABatchEnds) {
  for (const size_t batch_samples : {1, 2, 3, 100}) {
    bits_.clear();
    EXPECT_EQ(SendOpenMetrics("a 0 1\na NaN 2\na 0 3\na NaN 4\na NaN 5\na 0 6\na NaN 7\n"
                              "b NaN 1\n# TYPE g gauge\ng 0 1\ng NaN 2\nc 0 1\nc NaN 2\n# EOF\n",
                              {.batch_samples = batch_samples}),
              "");
    EXPECT_THAT(
        bits_, ElementsAre(0, kStaleMarkerBits, 0, kPlainNanBits, kPlainNanBits, 0,
                           kStaleMarkerBits, kPlainNanBits, 0, kPlainNanBits, 0, kStaleMarkerBits));
  }
}

TEST_F(FormatsTest, ANanAtTheEndOfACutDumpIsLeftToTheNextTry) {
  EXPECT_THAT(SendOpenMetrics("a 0 1\na NaN 2\n"), HasSubstr("# EOF"));
  EXPECT_THAT(bits_, ElementsAre(0));
}

TEST_F(FormatsTest, RefusesAJsonLineOfTooManyValues) {
  const std::string values = absl::StrJoin(std::vector((1 << 20) + 1, 0), ",");
  EXPECT_THAT(Send(R"({"metric":{"__name__":"m"},"timestamps":[1],"values":[)" + values + "]}"),
              HasSubstr("line 1: more values than the limit of 1048576"));
}

TEST_F(FormatsTest, ReadsJsonInAnyOrderAndWithGosEscapes) {
  EXPECT_EQ(Send(R"({ "timestamps": [1.0], "note": {"a": [1]}, "values": [2], "metric": )"
                 R"({"a": "\x1ba\\x41\u00e9\U0001f600\"", "__name__": "m.n", "child": "shop"} })"
                 "\r\n{\"m.n\"} 3 4\n"
                 R"({"metric":{"__name__":"none"},"values":[],"timestamps":[]})"),
            "");
  EXPECT_EQ(sink_.text, "{\"m.n\",a=\"\033a\\\\x41é😀\\\"\"} 2 1\n{\"m.n\"} 3 4\n");
}

TEST_F(FormatsTest, SplitsALongJsonLineIntoBatchesAndListsItOnce) {
  sink_.oldest = FromUnixMillis(4);
  EXPECT_EQ(SendValues({"1", "2", "3", "4", "5"}, {.batch_samples = 2}),
            "stored 2, duplicate 0, refused 3\n"
            "line 1: timestamp 1 looks like seconds; milliseconds are expected\nand 2 more\n");
  EXPECT_THAT(sink_.batch_sizes, ElementsAre(2, 2, 1));
  EXPECT_EQ(sink_.text, "m 4 4\nm 5 5\n");
}

TEST_F(FormatsTest, RefusesABadJsonLineWithItsCauseAndKeepsTheNext) {
  const std::string good = R"({"metric":{"__name__":"m"},"values":[1],"timestamps":[1]})";
  const auto with = [&](const char* from, const char* to) {
    return absl::StrReplaceAll(good, {{from, to}});
  };
  std::vector<std::pair<std::string, std::string>> cases{
      {good + good, "not one whole JSON object"},
      {good + ",", "not one whole JSON object"},
      {"[" + good + "]", "no array around them"},
      {with("[1],", "[1,2],"), "2 values, but 1 timestamps"},
      {with("[1],", "[true],"), "\"true\" is not a number"},
      {with("[1],", "[[1]],"), "is not a number"},
      {with("[1],", "[1 2],"), "not one whole JSON object"},
      {with("[1],", "1,"), "\"values\" is not an array"},
      {with("[1]}", "[1.5]}"), "whole number of milliseconds"},
      {with("values", "value"), "expected the keys"},
      {with("timestamps", "values"), "\"values\" is repeated"},
      {with("\"m\"", "7"), "label \"__name__\" is not a valid string"},
      {with("\"m\"", "\"\xe9\""), "not UTF-8"},
      {with("__name__", "name"), "no metric name"},
  };
  for (size_t length = 1; length < good.size(); ++length) {
    cases.emplace_back(good.substr(0, length), "line 1: ");
  }
  for (const auto& [line, cause] : cases) {
    sink_ = {};
    const std::string report = Send(absl::StrCat(line, "\n", good));
    EXPECT_THAT(report, StartsWith("stored 1, duplicate 0, refused 1\n")) << line;
    EXPECT_THAT(report, HasSubstr(cause)) << line;
  }
}

}  // namespace
}  // namespace gapless::child
