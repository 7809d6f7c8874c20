#include "child-svc/input/text_line.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "child-svc/input/series_text.h"
#include "common/base/status.h"
#include "tests/unit/child/fake_sink.h"

namespace gapless::child {
namespace {

using ::testing::HasSubstr;
using enum TextDialect;

// The sample as the export writes it, at time 0 when it has none.
absl::StatusOr<std::string> Read(std::string_view line, TextDialect dialect = kPrometheus) {
  const std::string_view text = SeriesTextOf(line);
  SeriesParser parser;
  GAPLESS_RETURN_IF_ERROR(parser.Parse(text));
  GAPLESS_ASSIGN_OR_RETURN(const SeriesName name, SeriesName::From(parser.labels(), "c"));
  GAPLESS_ASSIGN_OR_RETURN(const Reading reading, ParseReading(line.substr(text.size()), dialect));
  std::string sample;
  query::AppendSampleLine(TextOf(name), {reading.time.value_or(Time()), reading.bits}, sample);
  sample.pop_back();
  return sample;
}

using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(TextLine, AcceptsWhatPrometheusAccepts) {
  for (const auto& [line, sample] : Cases{
           {"a:b 1 2", "a:b 1 2"},
           {"m{}1", "m 1 0"},
           {"m-1", "m -1 0"},
           {"m \t{ b = \"2\" a=\"1\" , } \t+1.5E3\t 7", R"(m{a="1",b="2"} 1500 7)"},
           {R"(m{a="} # {,=\"\\\n"} .5)", R"(m{a="} # {,=\"\\\n"} 0.5 0)"},
           {R"(m{a="}"} 5.)", R"(m{a="}"} 5 0)"},
           {R"(m{a="C:\temp",b=""} -0)", R"(m{a="C:\\temp"} -0 0)"},
           {R"({"a.b"} -infinity)", R"({"a.b"} -Inf 0)"},
           {R"({"ü"="#", "a\"b" } +Inf)", R"({"a\"b","ü"="#"} +Inf 0)"},
           {"m 1e-999", "m 0 0"},
       }) {
    EXPECT_EQ(Read(line).value_or("refused"), sample) << line;
  }
}

TEST(TextLine, StoresEveryNanAsPrometheusDoes) {
  for (const char* text : {"NaN", "nan", "-nan"}) {
    EXPECT_EQ(ParseReading(text, kPrometheus).value().bits, kPlainNanBits) << text;
  }
}

TEST(TextLine, NamesTheLikelyMistake) {
  std::string many_labels = "m{";
  for (size_t i = 0; i < kMaxLabels; ++i) absl::StrAppend(&many_labels, "l", i, "=\"v\",");
  for (const auto& [line, cause] : Cases{
           {"m", "no value"},
           {"m 1,5", "decimal comma"},
           {"m 1e999", "double's range"},
           {"m 0x10", "not a number"},
           {"m 1_000", "not a number"},
           {"m +-1", "not a number"},
           {"m +", "not a number"},
           {"m 1 1700000000.5", "may be seconds"},
           {"m 1 2030-01-01T00:00:00Z", "milliseconds since 1970"},
           {"m 1 99999999999999999999", "milliseconds since 1970"},
           {"m 1 2 3", "unexpected \"3\""},
           {"m 1 # {a=\"b\"} 1", "only OpenMetrics"},
           {"http.requests 1", "is written {\"name\""},
           {"1 2", "does not start like"},
           {"m{a.b=\"c\"} 1", "needs double quotes"},
           {"m{a='b'} 1", "straight double quotes"},
           {"m{a=\"b} 1", "closing quote"},
           {"m{a=\"b\" 1", "a label name or }"},
           {"m{a=\"b\"}} 1", "a value after the labels"},
           {"m{a=\"\xe9\"} 1", "not valid UTF-8"},
           {"m{a=\"1\",a=\"2\"} 1", "repeated"},
           {"m{\"n\"} 1", "repeated"},
           {"{a=\"b\"} 1", "no metric name"},
           {many_labels + "} 1", "limit of 128"},
       }) {
    EXPECT_THAT(MessageOf(Read(line).status()), HasSubstr(cause)) << line;
  }
}

TEST(TextLine, ReadsOpenMetricsSecondsAndExemplars) {
  EXPECT_EQ(Read("m 1 1700000000.123", kOpenMetrics).value(), "m 1 1700000000123");
  EXPECT_EQ(Read(R"(m 1 # {id="}"} 2)", kOpenMetrics).value(), "m 1 0");
  EXPECT_EQ(Read(R"(m{a="b"} 1 5 # {} 2 3.5)", kOpenMetrics).value(), R"(m{a="b"} 1 5000)");
  EXPECT_TRUE(ParseReading("1 # {} 2", kOpenMetrics).value().has_exemplar);
  for (const char* line : {"m 1 NaN", "m 1 1e300", "m 1 # {}", "m 1 # {} 1 2 3", "m 1 # note"}) {
    EXPECT_FALSE(Read(line, kOpenMetrics).ok()) << line;
  }
}

TEST(TextLine, ReadsEveryMillisecondOfSecondsExactly) {
  for (const int64_t seconds : {int64_t{0}, int64_t{1}, int64_t{1'100'000'000}, int64_t{1} << 32}) {
    for (int64_t millis = 0; millis < 1000; ++millis) {
      const std::string text = absl::StrCat("1 ", seconds, ".", absl::Dec(millis, absl::kZeroPad3));
      ASSERT_EQ(ParseReading(text, kOpenMetrics).value().time,
                FromUnixMillis(seconds * 1000 + millis))
          << text;
    }
  }
  for (const auto& [seconds, millis] : Cases{{"1.700000000123e+09", "1700000000123"},
                                             {"1700000000.122999907", "1700000000123"},
                                             {"1700000000.1239", "1700000000123"},
                                             {"-1.001", "-1001"}}) {
    EXPECT_EQ(Read("m 1 " + seconds, kOpenMetrics).value(), "m 1 " + millis);
  }
}

TEST(ParseExemplar, GivesLabelsValueAndTime) {
  const ExemplarReading full = ParseExemplar(R"( 1 5 # {id="a}\"#","b.c"="d"} 0.25 1.001)").value();
  EXPECT_EQ(full.exemplar.labels.Get("id"), "a}\"#");
  EXPECT_EQ(full.exemplar.labels.Get("b.c"), "d");
  EXPECT_EQ(full.exemplar.bits, ToBits(0.25));
  EXPECT_EQ(full.time, FromUnixMillis(1001));

  const ExemplarReading bare = ParseExemplar("1 # {} NaN").value();
  EXPECT_EQ(bare.exemplar, (Exemplar{.bits = kPlainNanBits}));
  EXPECT_EQ(bare.time, std::nullopt);
}

TEST(ParseExemplar, NamesWhatIsWrongWithOneWhoseSampleIsGood) {
  for (const auto& [text, cause] : Cases{{"1 # {id=x} 2", "straight double quotes"},
                                         {R"(1 # {a="1",a="2"} 2)", "repeated"},
                                         {"1 # {a=\"\xe9\"} 2", "not valid UTF-8"},
                                         {"1 # {} 2 NaN", "not a number of seconds"}}) {
    EXPECT_TRUE(ParseReading(text, kOpenMetrics).value().has_exemplar) << text;
    EXPECT_THAT(MessageOf(ParseExemplar(text).status()), HasSubstr(cause)) << text;
  }
}

TEST(ParseComment, ReadsHelpAndType) {
  const Comment help = ParseComment(R"(#  HELP "a.b" x\\y\n\"z\")", kPrometheus).value();
  EXPECT_EQ(help.kind, Comment::Kind::kHelp);
  EXPECT_EQ(help.family, "a.b");
  EXPECT_EQ(help.metadata.help, "x\\y\n\\\"z\\\"");
  EXPECT_EQ(ParseComment(R"(# HELP m \"z\")", kOpenMetrics).value().metadata.help, "\"z\"");
  EXPECT_EQ(ParseComment("# HELP m", kPrometheus).value().family, "m");
  EXPECT_EQ(ParseComment("#\tTYPE m\tinfo", kOpenMetrics).value().metadata.type, MetricType::kInfo);
  EXPECT_TRUE(ParseComment("# HELP a.b text", kPrometheus).ok());
  EXPECT_FALSE(ParseComment("# TYPE größe gauge", kPrometheus).ok());
  EXPECT_FALSE(ParseComment("# TYPE m meter", kPrometheus).ok());
  EXPECT_FALSE(ParseComment("# HELP m \xe9", kPrometheus).ok());
}

TEST(ParseComment, PassesOverOtherComments) {
  for (const char* line : {"#", "#TYPE m x", "# HELPER m", "# UNIT m_s s", "# \xe9", "# EOF"}) {
    EXPECT_EQ(ParseComment(line, kPrometheus).value().kind, Comment::Kind::kOther) << line;
  }
  EXPECT_EQ(ParseComment("# EOF", kOpenMetrics).value().kind, Comment::Kind::kEnd);
}

TEST(ParseComment, CutsLongHelpBetweenCharacters) {
  const std::string start(kMaxHelpBytes - 2, 'x');
  EXPECT_EQ(ParseComment("# HELP m " + start + "€", kPrometheus).value().metadata.help, start);
}

}  // namespace
}  // namespace gapless::child
