#include "child-svc/scrape_config/targets.h"

#include <gmock/gmock.h>

#include <chrono>
#include <string>
#include <vector>

#include "child-svc/scrape_config/target_groups.h"
#include "common/base/status.h"
#include "tests/unit/scrape_config/scratch.h"

namespace gapless::child {
namespace {

using testing::HasSubstr;

ResolvedGroup Resolved(const std::string& keys, const LabelMap& labels = {},
                       const std::string& address = "host") {
  return ResolveTargets(JobWith(keys), {{{{"__address__", address}}}, labels});
}

TEST(ResolveTargetsTest, AddsNoPortAndKeepsNoHiddenLabel) {
  const ResolvedTarget target =
      Resolved("scrape_interval: 14d", {{"__meta_x", "1"}, {"job", ""}, {"site", "a"}})
          .targets.at(0);
  EXPECT_EQ(target.url, "http://host/metrics");
  EXPECT_EQ(target.labels, (LabelMap{{"instance", "host"}, {"job", "j"}, {"site", "a"}}));
  EXPECT_EQ(target.discovered_labels.at("__meta_x"), "1");
  EXPECT_EQ(target.discovered_labels.at("__scrape_interval__"), "2w");
  EXPECT_TRUE(target.histograms.is_native_implied);
}

TEST(ResolveTargetsTest, LabelsSetTheUrlAndTheTimes) {
  const ResolvedTarget target =
      Resolved("params: {b: [1, 2], c: [], d: ['x y&é']}", {{"__param_b", "0"},
                                                            {"__param_a", "http://t/"},
                                                            {"__scheme__", "https"},
                                                            {"__metrics_path__", "p?q#%"},
                                                            {"__scrape_interval__", "2s"},
                                                            {"__scrape_timeout__", "1s"},
                                                            {"__scrape_native_histograms__", "0"}})
          .targets.at(0);
  EXPECT_EQ(target.url, "https://host/p%3Fq%23%25?a=http%3A%2F%2Ft%2F&b=0&b=2&d=x+y%26%C3%A9");
  EXPECT_EQ(target.interval, std::chrono::seconds(2));
  EXPECT_EQ(target.timeout, std::chrono::seconds(1));
  EXPECT_EQ(target.histograms, HistogramSettings());
}

TEST(ResolveTargetsTest, AnAddressStaysAnAddress) {
  EXPECT_EQ(Resolved("", {}, "a@b?c").targets.at(0).url, "http://a%40b%3Fc/metrics");
  EXPECT_EQ(Resolved("", {}, "[fe80::1%lo]:1").targets.at(0).url,
            "http://[fe80::1%25lo]:1/metrics");
}

TEST(ResolveTargetsTest, ABadTargetCostsOnlyItself) {
  const ResolvedGroup group = ResolveTargets(
      JobWith("relabel_configs: [{action: drop, source_labels: [__address__], regex: old}]"),
      {{{{"__address__", "old"}},
        {{"__address__", "http://u:hunter2@h/?key=1"}},
        {{"__address__", "a"}, {"__scrape_interval__", "1s"}},
        {{"__address__", "b"}, {"__scrape_timeout__", "0"}},
        {},
        {{"__address__", "good"}}}});
  EXPECT_EQ(group.dropped.size(), 1);
  EXPECT_EQ(group.targets.size(), 1);
  std::vector<std::string> errors;
  errors.reserve(group.errors.size());
  for (const absl::Status& error : group.errors) errors.push_back(MessageOf(error));
  EXPECT_THAT(errors, testing::ElementsAre(
                          "the target \"h/\": its address has a slash, and must be HOST:PORT",
                          "the target \"a\": its timeout of 10s is longer than its interval of 1s",
                          HasSubstr("__scrape_timeout__ is \"0\""), HasSubstr("no address")));
}

TEST(TargetListTest, JsonAndYamlGiveTheSame) {
  const std::vector<TargetGroup> expected = {{{{{"__address__", "a:1"}}}, {{"é", "😀"}}}};
  EXPECT_EQ(ParseYamlTargets("- targets: [a:1]\r\n  labels: {é: 😀}", "f").value(), expected);
  EXPECT_EQ(ParseJsonTargets("\xEF\xBB\xBF"
                             R"([{"Targets": ["a:1"], "labels": {"é": "\ud83d\ude00"}},)"
                             R"( {"targets": null}])",
                             "f")
                .value(),
            expected);
}

TEST(TargetListTest, AFaultIsNamed) {
  for (const auto& [text, cause] :
       LabelMap{{"", "f: not valid JSON"},
                {R"([{"targets": ["a"])", "f: not valid JSON"},
                {"{}", "f: expected a list of groups"},
                {"[{}, null]", "f: group 2: expected an object"},
                {R"([{"target": []}])", "unknown key \"target\""},
                {R"([{"labels": {"port": 1}}])", "the label \"port\" must be a string"}}) {
    EXPECT_THAT(MessageOf(ParseJsonTargets(text, "f").status()), HasSubstr(cause));
  }
}

TEST(TargetListTest, TargetsAndTheirCopiesOfLabelsAreBounded) {
  std::string targets = R"([{"targets": ["a")";
  for (size_t i = 1; i < kMaxListedTargets; ++i) targets += R"(,"a")";
  for (const auto parse : {ParseJsonTargets, ParseYamlTargets}) {
    EXPECT_EQ(parse(targets + "]}]", "f").value().at(0).targets.size(), 100'000);
    EXPECT_THAT(MessageOf(parse(targets + R"(]}, {"targets": ["b"]}])", "f").status()),
                HasSubstr("the limit is 100000 targets"));
    const std::string labels = R"(], "labels": {"a": ")" + std::string(2000, 'x') + "\"}}]";
    EXPECT_THAT(MessageOf(parse(targets + labels, "f").status()), HasSubstr("128MiB"));
  }
}

}  // namespace
}  // namespace gapless::child
