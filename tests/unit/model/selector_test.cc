#include "common/model/selector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/status.h"

namespace gapless {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum MatchOperator;

Labels LabelsOf(std::vector<Label> labels) { return Labels::From(labels).value(); }
Selector Parsed(std::string_view text) { return Selector::Parse(text).value(); }
std::string ErrorOf(std::string_view text) { return MessageOf(Selector::Parse(text).status()); }

TEST(ParseMatchers, ReadsEveryOperatorWithBlanksAndATrailingComma) {
  EXPECT_THAT(ParseMatchers(" a:b { c = \"1\", d!='2', # note\n e=~`3`,f!~\"4\", } ").value(),
              ElementsAre(Matcher{"__name__", kEqual, "a:b"}, Matcher{"c", kEqual, "1"},
                          Matcher{"d", kNotEqual, "2"}, Matcher{"e", kRegex, "3"},
                          Matcher{"f", kNotRegex, "4"}));
}

TEST(ParseMatchers, ReadsQuotedNames) {
  EXPECT_THAT(
      ParseMatchers(R"({"größe.x"="1", 'http.requests'})").value(),
      ElementsAre(Matcher{"größe.x", kEqual, "1"}, Matcher{"__name__", kEqual, "http.requests"}));
}

TEST(ParseMatchers, ReadsGoEscapesExceptInBackticks) {
  EXPECT_THAT(ParseMatchers(R"({a="\"\\\n\t\x41b\1011\u00e9\U0001F600",b='\'"',c=`\d"`})").value(),
              ElementsAre(Matcher{"a", kEqual, "\"\\\n\tAbA1é😀"}, Matcher{"b", kEqual, "'\""},
                          Matcher{"c", kEqual, "\\d\""}));
}

TEST(Selector, NamesWhatIsWrong) {
  EXPECT_THAT(ErrorOf(""), HasSubstr("expected a metric name or {, found the end"));
  EXPECT_THAT(ErrorOf("a{b=c}"), HasSubstr("expected a value in quotes, found \"c}\""));
  EXPECT_THAT(ErrorOf("a{b}"), HasSubstr("expected =, !=, =~ or !~"));
  EXPECT_THAT(ErrorOf("a{,}"), HasSubstr("expected a label name"));
  EXPECT_THAT(ErrorOf("a{b='c' d='e'}"), HasSubstr("expected a comma or }"));
  EXPECT_THAT(ErrorOf("a{b='c}"), HasSubstr("expected a closing quote"));
  EXPECT_THAT(ErrorOf("rate(a[5m])"), HasSubstr("expected the end of a series selector"));
  EXPECT_THAT(ErrorOf("a{b=~'('}"), HasSubstr("missing )"));
  EXPECT_THAT(ErrorOf("{''='b'}"), HasSubstr("no label name"));
  for (const char* escape : {"\\d", "\\x4", "\\18", "\\400", "\\u12", "\\ud800", "\\\""}) {
    EXPECT_THAT(ErrorOf(absl::StrCat("a{b='", escape, "'}")), HasSubstr("known escape")) << escape;
  }
  EXPECT_THAT(ErrorOf("a{b='\\"), HasSubstr("known escape"));
}

TEST(Selector, RefusesWhatIsPastALimit) {
  EXPECT_THAT(ErrorOf(std::string(kMaxSelectorBytes + 1, 'a')), HasSubstr("limit is 65536"));
  const auto error_of = [](const std::vector<Matcher>& matchers) {
    return MessageOf(Selector::From(matchers).status());
  };
  EXPECT_THAT(error_of({kMaxMatchers + 1, {"a", kEqual, "b"}}), HasSubstr("limit is 128"));
  EXPECT_THAT(error_of({{"a", kEqual, std::string(kMaxSelectorBytes, 'b')}}), HasSubstr("65536"));
  EXPECT_THAT(error_of({kMaxMatchers, {"a", kRegex, "\\pL{100}"}}), HasSubstr("needs more than"));
}

TEST(Selector, TestsEachLevelApart) {
  const Selector selector = Parsed(R"(m{child=~"a|b",job="j",instance!="i",cpu="0"})");
  EXPECT_TRUE(selector.MatchesChild("b"));
  EXPECT_FALSE(selector.MatchesChild("c"));
  EXPECT_TRUE(selector.MatchesChart(LabelsOf({{"__name__", "m"}, {"job", "j"}})));
  EXPECT_FALSE(selector.MatchesChart(LabelsOf({{"__name__", "n"}, {"job", "j"}})));
  EXPECT_FALSE(
      selector.MatchesChart(LabelsOf({{"__name__", "m"}, {"job", "j"}, {"instance", "i"}})));
  EXPECT_TRUE(selector.MatchesDimension(LabelsOf({{"cpu", "0"}, {"mode", "idle"}})));
  EXPECT_FALSE(selector.MatchesDimension(LabelsOf({{"cpu", "1"}})));
}

TEST(Selector, MatchesWholeValues) {
  EXPECT_FALSE(Parsed("{child=~'a|b'}").MatchesChild("ab"));
  EXPECT_TRUE(Parsed("{child!~'a'}").MatchesChild("ab"));
  EXPECT_TRUE(Parsed("{a=~'x.y'}").MatchesDimension(LabelsOf({{"a", "x\ny"}})));
}

TEST(Selector, TakesAMissingLabelAsEmpty) {
  for (const char* text : {"{}", "{a=''}", "{a!='b'}", "{a=~'.*'}", "{a!~'.+'}"}) {
    EXPECT_TRUE(Parsed(text).MatchesDimension(Labels())) << text;
  }
  for (const char* text : {"{a='b'}", "{a!=''}", "{a=~'.+'}", "{a!~'b|'}"}) {
    EXPECT_FALSE(Parsed(text).MatchesDimension(Labels())) << text;
  }
}

}  // namespace
}  // namespace gapless
