#include "child-svc/import/importer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/status.h"
#include "tests/unit/child/fake_sink.h"

namespace gapless::child {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Key;

constexpr Time kRequestTime = FromUnixMillis(9000);

ImportReport Import(FakeSink& sink, std::string_view body, ImportLimits limits = {},
                    size_t chunk_bytes = 4096) {
  Importer importer(sink, "shop", kRequestTime, limits);
  for (size_t i = 0; i < body.size(); i += chunk_bytes) {
    EXPECT_EQ(importer.Feed(body.substr(i, chunk_bytes)), absl::OkStatus());
  }
  return importer.Finish().value();
}

std::string Utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Importer, GivesTheSameSamplesForEverySpellingAndChunking) {
  const std::string clean = "a{b=\"é😀\"} 1.5 1000\nc 2 9000\n";
  for (const std::string& body : {
           clean,
           std::string("\xef\xbb\xbf# note\r\na{b=\"é😀\"} 1.5 1000\r\n\r\nc 2\r\n"),
           std::string("\n \t\n  a{b=\"é😀\",child=\"shop\"}\t1.5\t1000  \n\xef\xbb\xbf"
                       "c 2"),
       }) {
    for (size_t chunk_bytes = 1; chunk_bytes <= body.size(); ++chunk_bytes) {
      FakeSink sink;
      ASSERT_EQ(Import(sink, body, {}, chunk_bytes).ToText(), "stored 2, duplicate 0, refused 0\n");
      ASSERT_EQ(sink.text, clean) << body << " in chunks of " << chunk_bytes;
    }
  }
}

TEST(Importer, ReportsItsOwnAndTheSinksRefusalsInLineOrder) {
  FakeSink sink;
  sink.oldest = FromUnixMillis(5000);
  const ImportReport report =
      Import(sink, "a 1\n\na 1\na 2\nb 1,5\nb 1 17\nb 3\n", {.batch_samples = 4});
  EXPECT_EQ(report.ToText(),
            "stored 2, duplicate 1, refused 3\n"
            "line 4: the series already has another value at 1970-01-01T00:00:09.000Z\n"
            "line 5: value \"1,5\" is not a number: write a decimal comma as a point, and no "
            "thousands separators\n"
            "line 6: timestamp 17 looks like seconds; milliseconds are expected\n");
  EXPECT_EQ(report.malformed, 1);
  EXPECT_EQ(sink.text, "a 1 9000\nb 3 9000\n");
}

TEST(Importer, ListsOnlyTheFirstRefusals) {
  FakeSink sink;
  std::string body = "a 1\na 2\n";
  for (int i = 0; i < 99; ++i) body += "bad\n";
  const ImportReport report = Import(sink, body);
  EXPECT_EQ(report.first_refused.front().number, 2);
  EXPECT_THAT(report.ToText(), EndsWith("line 17: no value after the series\nand 84 more\n"));
}

TEST(Importer, NamesAWrongEncodingOrLineEnd) {
  FakeSink sink;
  EXPECT_THAT(Import(sink, Utf16(u"a 1\n")).ToText(), HasSubstr("UTF-16"));
  EXPECT_THAT(Import(sink, "a 1\rb 2\r").ToText(), HasSubstr("CR alone"));
  EXPECT_THAT(Import(sink, "# note\ra 1\r").ToText(), HasSubstr("CR alone"));
  EXPECT_THAT(Import(sink, "a\u00a01\n").ToText(), HasSubstr("no-break space"));
  EXPECT_THAT(Import(sink, "# HELP a\u00a0Text.\n").ToText(), HasSubstr("no-break space"));
  EXPECT_THAT(Import(sink, "#\u00a0TYPE a gauge\n").ToText(), HasSubstr("no-break space"));
  EXPECT_THAT(Import(sink, "a").ToText(), HasSubstr("line 1: no value"));
  EXPECT_THAT(MessageOf(Importer(sink, "shop", kRequestTime).Feed("\x1f\x8b\x08")),
              HasSubstr("Content-Encoding: gzip"));
  EXPECT_EQ(sink.text, "");
}

TEST(Importer, RefusesAllOfABodyInUtf16HoweverItArrives) {
  const absl::Status refusal = absl::InvalidArgumentError("the body is UTF-16: send UTF-8");
  for (const bool big_endian : {false, true}) {
    FakeSink sink;
    const std::string body = Utf16(u"\ufeffa 1\n", big_endian);
    EXPECT_EQ(Importer(sink, "shop", kRequestTime).Feed(body), refusal);
    Importer in_pieces(sink, "shop", kRequestTime);
    EXPECT_EQ(in_pieces.Feed(body.substr(0, 1)), absl::OkStatus());
    EXPECT_EQ(in_pieces.Feed(body.substr(1)), refusal);
    EXPECT_EQ(sink.text, "");
  }
}

TEST(Importer, RefusesALongLineHoweverItArrives) {
  for (const size_t chunk_bytes : {1, 5, 100}) {
    FakeSink sink;
    const ImportReport report =
        Import(sink, "a 123456\nb 1234567\nc 1\nd 123456789012", {.line_bytes = 8}, chunk_bytes);
    EXPECT_EQ(report.refused, 2);
    EXPECT_THAT(report.ToText(), HasSubstr("line 2: the line is longer than the limit of 8"));
    EXPECT_EQ(sink.text, "a 123456 9000\nc 1 9000\n");
  }
}

TEST(Importer, BoundsBatchesInSamplesAndInSeriesBytes) {
  FakeSink by_samples;
  Import(by_samples, "a 1 1\nb 1 1\nb 1 2\na 1 2\na 1 3\n", {.batch_samples = 2});
  EXPECT_THAT(by_samples.batch_sizes, ElementsAre(2, 2, 1));
  EXPECT_EQ(by_samples.text, "a 1 1\nb 1 1\nb 1 2\na 1 2\na 1 3\n");

  FakeSink by_bytes;
  const std::string long_name(1000, 'n');
  Import(by_bytes, "a 1 1\n" + long_name + " 1\na 1 2\n", {.batch_series_bytes = 1000});
  EXPECT_THAT(by_bytes.batch_sizes, ElementsAre(2, 1));
}

TEST(Importer, TellsApartSeriesThatStartLikeTheExpectedOne) {
  FakeSink sink;
  const ImportReport report =
      Import(sink, "a 1 1\na 1 2\nab 1 3\na 1 4\na 1 5\na {b=\"c\"} 1 6\na 1 7\na 1 8\na x 9\n");
  EXPECT_EQ(sink.text, "a 1 1\na 1 2\nab 1 3\na 1 4\na 1 5\na{b=\"c\"} 1 6\na 1 7\na 1 8\n");
  EXPECT_THAT(report.ToText(), HasSubstr("line 9: value \"x\" is not a number"));
}

TEST(Importer, NeverStoresThePartialLineOfABodyCutShort) {
  FakeSink sink;
  EXPECT_TRUE(Importer(sink, "shop", kRequestTime, {.batch_samples = 1}).Feed("a 1\nb 12").ok());
  EXPECT_EQ(sink.text, "a 1 9000\n");
}

TEST(Importer, PassesTheSinksErrorOn) {
  FakeSink sink;
  sink.failure = absl::UnavailableError("the disk is full");
  // One batch is written while the next is parsed.
  EXPECT_EQ(Importer(sink, "shop", kRequestTime, {.batch_samples = 1}).Feed("a 1\nb 1\n"),
            sink.failure);
  Importer importer(sink, "shop", kRequestTime);
  EXPECT_TRUE(importer.Feed("a 1\n").ok());
  EXPECT_EQ(importer.Finish().status(), sink.failure);
}

TEST(Importer, DescribesEachChartOfAFamily) {
  FakeSink sink;
  Import(sink,
         "# HELP h Delay.\n# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_sum 1\nh_count 1\n"
         "# TYPE c counter\nc_total 1\n# TYPE g gauge\ng 1\ng_count 1\n",
         {.batch_samples = 2});
  EXPECT_THAT(sink.metadata,
              ElementsAre(Key("c_total"), Key("g"), Key("h_bucket"), Key("h_count"), Key("h_sum")));
  EXPECT_EQ(sink.metadata["h_count"], (Metadata{MetricType::kHistogram, "Delay."}));
}

TEST(Importer, ForgetsEarlierFamiliesPastTheLimit) {
  FakeSink sink;
  Import(sink, "# TYPE a gauge\n# HELP b B.\n# TYPE b gauge\na 1\nb 1\n", {.family_bytes = 1});
  EXPECT_THAT(sink.metadata, ElementsAre(std::pair("b", Metadata{MetricType::kGauge, "B."})));
}

TEST(Importer, HoldsHelpToTheLimitWhenAllTypesComeFirst) {
  FakeSink sink;
  const std::string help(1000, 'x');
  Import(sink,
         absl::StrCat("# TYPE a gauge\n# TYPE b gauge\n# HELP a ", help, "\n# HELP b ", help,
                      "\na 1\nb 1\n"),
         {.family_bytes = 1000});
  EXPECT_THAT(sink.metadata, ElementsAre(std::pair("b", Metadata{MetricType::kUnknown, help})));
}

}  // namespace
}  // namespace gapless::child
