#include "child-svc/relabel/relabel.h"

#include <gmock/gmock.h>

#include <optional>
#include <string>

#include "common/model/pattern.h"
#include "tests/unit/scrape_config/scratch.h"

namespace gapless::child {
namespace {

// Nothing if they are dropped.
std::optional<LabelMap> Relabelled(const std::string& rules, const LabelMap& input) {
  const ScrapeJob job = JobWith("relabel_configs: [" + rules + "]");
  LabelSet labels;
  for (const auto& [name, value] : input) labels.Set(name, value);
  if (!job.relabel_rules.Apply(labels)) return std::nullopt;
  LabelMap output;
  for (const Label& label : labels.labels()) {
    EXPECT_TRUE(output.emplace(label.name, label.value).second);
  }
  return output;
}

// What a rule with these keys makes of `value`.
std::string Made(const std::string& keys, const std::string& value) {
  return Relabelled("{source_labels: [in], target_label: out, " + keys + "}", {{"in", value}})
      .value()["out"];
}

TEST(RelabelTest, ReplacementsAreExpandedAsInGo) {
  for (const auto& [replacement, expected] : LabelMap{{"$2-$1", "b-a"},
                                                      {"$0", "a:b"},
                                                      {"${1}x", "ax"},
                                                      {"<$1x>", "<>"},
                                                      {"<$1_$2>", "<b>"},
                                                      {"<$1é>", "<>"},
                                                      {"$1€", "a€"},
                                                      {"$one.${two}", "a.b"},
                                                      {"<$3$4$01>", "<>"},
                                                      {"$$1$$$1", "$1$a"},
                                                      {"$ ${} ${1 $", "$ ${} ${1 $"},
                                                      {"\\1", "\\1"}}) {
    EXPECT_EQ(Made("regex: '(?P<one>.):(?<two>.)(c)?', replacement: '" + replacement + "'", "a:b"),
              expected)
        << replacement;
  }
}

TEST(RelabelTest, OfGroupsWithOneNameTheOneThatMatchedIsUsed) {
  EXPECT_EQ(Made("regex: 'a(?P<n>.)|b(?P<n>.)', replacement: $n", "b2"), "2");
}

TEST(RelabelTest, OnlyARealGroupIsRespelled) {
  EXPECT_EQ(Made(R"(regex: '\(?<x', replacement: hit)", "<x"), "hit");
  EXPECT_EQ(Made("regex: '[][:digit:](?<]', replacement: hit", "P"), "");
  EXPECT_EQ(Made(R"(regex: '\Q(?<\E(?<n>.)', replacement: $n)", "(?<z"), "z");
}

TEST(RelabelTest, ARegexMatchesAllOfTheTextAndItsDotANewline) {
  EXPECT_EQ(Made("regex: 'a|b', replacement: hit", "ab"), "");
  EXPECT_EQ(Made("regex: 'a', replacement: hit", "a\n"), "");
  EXPECT_EQ(Made("regex: 'a(.+)'", "a\nb"), "\nb");
  EXPECT_EQ(Made("regex: '(.).'", "éü"), "é");
}

TEST(RelabelTest, AnEmptyResultRemovesTheLabelAndAnInvalidNameChangesNothing) {
  EXPECT_EQ(Relabelled("{source_labels: [absent], target_label: a}", {{"a", "1"}}), LabelMap{});
  EXPECT_EQ(Relabelled("{target_label: a, replacement: }", {{"a", "1"}}), LabelMap{});
  EXPECT_EQ(Relabelled("{target_label: $1, replacement: x}", {{"a", "1"}}), (LabelMap{{"a", "1"}}));
  EXPECT_EQ(Relabelled("{source_labels: [a], target_label: 'x.$1'}", {{"a", "é"}}),
            (LabelMap{{"a", "é"}, {"x.é", "é"}}));
}

TEST(RelabelTest, TheLegacySchemeSkipsANameThatNeedsQuotes) {
  const ScrapeJob job = JobWith(
      "metric_name_validation_scheme: legacy, "
      "relabel_configs: [{source_labels: [a], target_label: $1}]");
  for (const auto& [value, count] : {std::pair{"x.y", 1}, {"x_y", 2}}) {
    LabelSet labels;
    labels.Set("a", value);
    ASSERT_TRUE(job.relabel_rules.Apply(labels));
    EXPECT_EQ(labels.labels().size(), count);
  }
}

TEST(RelabelTest, KeepsAndDrops) {
  const LabelMap in = {{"a", "1"}, {"b", "2"}, {"c", "1;2"}};
  for (const auto& [keys, is_match] : {std::pair{"source_labels: [a, x, b], regex: '1;;2'", true},
                                       {"source_labels: [a, b], separator: , regex: 12", true},
                                       {"source_labels: [x], regex: ", true},
                                       {"source_labels: [a], regex: ", false}}) {
    EXPECT_EQ(Relabelled(absl::StrCat("{action: keep, ", keys, "}"), in).has_value(), is_match);
    EXPECT_NE(Relabelled(absl::StrCat("{action: Drop, ", keys, "}"), in).has_value(), is_match);
  }
  EXPECT_TRUE(Relabelled("{action: keepequal, source_labels: [a, b], target_label: c}", in));
  EXPECT_FALSE(Relabelled("{action: keepequal, source_labels: [a], target_label: c}", in));
  EXPECT_FALSE(Relabelled("{action: dropequal, source_labels: [x], target_label: z}", in));
}

TEST(RelabelTest, HashmodTakesTheEndOfTheMd5Sum) {
  // RFC 1321 gives 900150983cd24fb0d6963f7d28e17f72.
  EXPECT_EQ(Made("action: hashmod, modulus: 18446744073709551615", "abc"),
            std::to_string(0xd6963f7d28e17f72));
  EXPECT_EQ(Made("action: hashmod, modulus: 256", "abc"), "114");
}

TEST(RelabelTest, CaseChangesOneCharacterAtATime) {
  EXPECT_EQ(Made("action: uppercase", "straße ǆ ı 𐐨"), "STRAßE Ǆ I 𐐀");
  EXPECT_EQ(Made("action: lowercase", "ΟΔΟΣ İ \xff"), "οδοσ i \uFFFD");
}

TEST(RelabelTest, RulesOnNamesSeeTheLabelsAsTheyWere) {
  const LabelMap in = {{"a", "1"}, {"aa", "2"}, {"b", "3"}};
  EXPECT_EQ(Relabelled("{action: labelmap, regex: 'a.*', replacement: 'a$0'}", in),
            (LabelMap{{"a", "1"}, {"aa", "1"}, {"aaa", "2"}, {"b", "3"}}));
  EXPECT_EQ(Relabelled("{action: labeldrop, regex: a}", in), (LabelMap{{"aa", "2"}, {"b", "3"}}));
  EXPECT_EQ(Relabelled("{action: labelkeep, regex: a}", in), (LabelMap{{"a", "1"}}));
}

TEST(RelabelTest, RulesThatFeedOnEachOtherStopGrowing) {
  std::string values;
  std::string names;
  for (int i = 0; i < 64; ++i) {
    values += "{source_labels: [a, a], target_label: a, replacement: $1$1},";
    absl::StrAppend(&names, "{action: labelmap, replacement: '", i, ".$1'},");
  }
  EXPECT_EQ(Relabelled(values, {{"a", "1"}}).value()["a"].size(), kMaxRelabelledBytes);
  EXPECT_EQ(Relabelled(names, {{"a", "1"}})->size(), 4096);
}

TEST(RelabelTest, AListOfTenThousandNamesIsOneRegex) {
  std::string regex = "none";
  for (int i = 0; i < 10'000; ++i)
    absl::StrAppend(&regex, "|m", i * 7919, "_of_some_exporter_total");
  EXPECT_EQ(Made("replacement: hit, regex: " + regex, "m15838_of_some_exporter_total"), "hit");
}

}  // namespace
}  // namespace gapless::child
