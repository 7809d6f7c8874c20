#include "parent-svc/status_page/search.h"

#include <gmock/gmock.h>

#include <array>

#include "common/admin/fields.h"

namespace gapless::status_page {
namespace {

Labels OneLabel(std::string_view name, std::string_view value) {
  std::array<Label, 1> labels{{{name, value}}};
  return Labels::From(labels).value();
}

// The racks of the children that the text finds.
std::string RacksFoundBy(std::string_view text) {
  const Search search = Search::Parse(text).value();
  std::string found;
  for (const std::string rack : {"1", "10", "12", "2"}) {
    if (search.MatchesChild("edge-" + rack, OneLabel("rack", rack))) found += rack + " ";
  }
  return found;
}

TEST(SearchTest, MatchersAreExactAndWordsAreNot) {
  for (const char* text : {R"(rack="1")", "rack = '1'", R"({rack="1"})", R"(EDGE rack="1")",
                           R"(rack!="10" rack=~"1.?", rack!="12")", R"({child="edge-1"})"}) {
    EXPECT_EQ(RacksFoundBy(text), "1 ") << text;
  }
  for (const char* text : {"RACK=1", R"({rack="1)", "edge-1"}) {
    EXPECT_EQ(RacksFoundBy(text), "1 10 12 ") << text;
  }
  EXPECT_EQ(RacksFoundBy(""), "1 10 12 2 ");
  EXPECT_EQ(RacksFoundBy(R"(rack="1" other)"), "");
  EXPECT_THAT(Search::Parse(R"(rack=~"(")").status().ToString(), testing::HasSubstr("not valid"));
}

TEST(SearchTest, TheTextOfALegendFindsItsSeries) {
  const Labels chart = OneLabel(kNameLabel, "load");
  for (const std::string name : {"path", "a.b"}) {
    for (const std::string value : {"/", "a b, c", R"("}\)", "two\nlines", "É", R"(x="1")"}) {
      const std::string legend = admin::ChartSelector(OneLabel(name, value));
      const Search search = Search::Parse(legend).value();
      EXPECT_TRUE(search.selector().Matches("edge", chart, OneLabel(name, value))) << legend;
      EXPECT_FALSE(search.selector().Matches("edge", chart, OneLabel(name, value + "0"))) << legend;
    }
  }
  EXPECT_TRUE(
      Search::Parse(R"(load{a="1"})")->selector().Matches("edge", chart, OneLabel("a", "1")));
  EXPECT_FALSE(
      Search::Parse(R"(loa{a="1"})")->selector().Matches("edge", chart, OneLabel("a", "1")));
}

}  // namespace
}  // namespace gapless::status_page
