#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/series_text.h"
#include "common/base/status.h"
#include "tests/unit/child/fake_intake.h"

namespace gapless::child {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

SeriesName Named(std::string_view text) {
  SeriesParser parser;
  GAPLESS_CHECK(parser.Parse(text).ok());
  return SeriesName::From(parser.labels(), "edge").value();
}

SeriesFilter Labelling(const std::vector<std::string>& labels) {
  SeriesFilter filter;
  for (const std::string& label : labels) GAPLESS_CHECK(filter.labels.Add(label).ok());
  return filter;
}

WriteBatch RowOf(const std::vector<SeriesName>& series, uint64_t version = 0) {
  WriteBatch row{.series = series, .series_version = version};
  for (uint32_t i = 0; i < series.size(); ++i) row.samples.push_back({i, {FromUnixMillis(5), 0}});
  return row;
}

std::vector<std::string> SamplesOf(const WriteBatch& batch) {
  std::vector<std::string> all;
  all.reserve(batch.samples.size());
  for (const auto& [series, point] : batch.samples) {
    const SeriesName& name = batch.series.at(series);
    all.push_back(absl::StrCat(TextOf(name), " ", ToAbsl(name.dimension.Get(kKindLabel)),
                               point.bits == kStaleMarkerBits ? "/ended" : ""));
  }
  return all;
}

struct BatchFilterTest : testing::Test, FakeIntake {
  CurrentFilter current = intake.filter;
  BatchFilter collector{intake};
};

TEST_F(BatchFilterTest, LabelsEachKindOfSeriesAndItsDescription) {
  current.Replace(Labelling({"site=a=b", "job=j"}));
  WriteBatch row = RowOf({Named("m"), Named("m").As(ValueKind::kHistogram),
                          Named("m").As(ValueKind::kExemplar), Named(R"(n{job="k",site="c"})")});
  row.descriptions = {{row.series[0].chart, {}}, {row.series[3].chart, {}}};
  const WriteBatch& passed = collector.Apply(row);
  EXPECT_THAT(SamplesOf(passed),
              ElementsAre(R"(m{job="j",site="a=b"} )", R"(m{job="j",site="a=b"} histogram)",
                          R"(m{job="j",site="a=b"} exemplar)", R"(n{job="k",site="c"} )"));
  EXPECT_EQ(passed.series[0], Named(R"(m{job="j",site="a=b"})"));
  EXPECT_EQ(passed.descriptions.at(0).chart, passed.series[0].chart);
  EXPECT_EQ(passed.descriptions.at(1).chart, passed.series[3].chart);
}

TEST_F(BatchFilterTest, SelectorsSeeTheLabels) {
  SeriesFilter rules = Labelling({"site=a"});
  rules.keep = {*Selector::Parse(R"({site="a"})")};
  current.Replace(rules);
  EXPECT_THAT(SamplesOf(collector.Apply(RowOf({Named(R"(m{site="b"})"), Named("m")}))),
              ElementsAre(R"(m{site="a"} )"));
  EXPECT_EQ(collector.dropped(), 1);
  EXPECT_TRUE(intake.filter.Passes("edge", Named("m")));
}

TEST_F(BatchFilterTest, AChangeEndsACollectorsFormerSeriesOnce) {
  WriteBatch row = RowOf({Named("m").As(ValueKind::kHistogram), Named("m").As(ValueKind::kExemplar),
                          Named(R"(own{site="x"})"), Named("noise"), Named("gone")},
                         /*version=*/7);
  EXPECT_EQ(&collector.Apply(row), &row);

  SeriesFilter rules = Labelling({"site=a"});
  rules.drop = {*Selector::Parse("noise")};
  current.Replace(rules);
  row.samples.back().point.bits = kStaleMarkerBits;
  EXPECT_THAT(SamplesOf(collector.Apply(row)),
              ElementsAre(R"(m{site="a"} histogram)", R"(m{site="a"} exemplar)",
                          R"(own{site="x"} )", "m histogram/ended", "noise /ended", "gone /ended"));
  EXPECT_EQ(collector.dropped(), 1);

  row.samples.pop_back();
  current.Replace(rules);
  EXPECT_EQ(collector.Apply(row).samples.size(), 3);
  current.Replace({});
  EXPECT_THAT(SamplesOf(collector.Apply(row)),
              ElementsAre("m histogram", "m exemplar", R"(own{site="x"} )", "noise ",
                          R"(m{site="a"} histogram/ended)"));
  EXPECT_EQ(&collector.Apply(row), &row);
}

TEST_F(BatchFilterTest, AVersionAlwaysStandsForTheSameSeries) {
  std::map<uint64_t, std::vector<SeriesName>> seen;
  for (const char* label : {"", "site=a", "site=b", "", "site=a"}) {
    current.Replace(*label == '\0' ? SeriesFilter() : Labelling({label}));
    for (const uint64_t version : {1, 1, 2, 2, 3}) {
      const WriteBatch row = RowOf({Named(absl::StrCat("m", version))}, version);
      const WriteBatch& passed = collector.Apply(row);
      EXPECT_EQ(passed.series[0].chart, row.series[0].chart);
      if (passed.series_version == 0) continue;
      EXPECT_EQ(seen.try_emplace(passed.series_version, passed.series).first->second,
                passed.series);
    }
  }
  EXPECT_GE(seen.size(), 12);
}

TEST_F(BatchFilterTest, ASendersSeriesGetNoMarker) {
  FilteredSink sender(intake);
  EXPECT_TRUE(sender.Write(RowOf({Named("m")}), "import").ok());
  current.Replace(Labelling({"site=a"}));
  EXPECT_TRUE(sender.Write(RowOf({Named("m")}), "import").ok());
  EXPECT_EQ(sink.text, "m 0 5\nm{site=\"a\"} 0 5\n");
}

TEST(ExternalLabels, LeaveASeriesAloneThatTheyWouldTakePastTheLimit) {
  const ExternalLabels labels = Labelling({"s=1"}).labels;
  for (const ValueKind kind : {ValueKind::kFloat, ValueKind::kExemplar}) {
    for (const size_t room : {1, 2}) {
      const std::string value(kMaxLabelBytes - room - std::string("__name__ma").size(), 'v');
      const SeriesName given = Named("m{a=\"" + value + "\"}").As(kind);
      SeriesName name;
      EXPECT_EQ(labels.Apply(given, name), room == 2);
      EXPECT_EQ(name == given, room == 1);
    }
  }
}

TEST(ExternalLabels, HaveLimitsOfTheirOwn) {
  ExternalLabels labels;
  EXPECT_THAT(MessageOf(labels.Add("a=" + std::string(4096, 'v'))), HasSubstr("4096 bytes"));
  EXPECT_THAT(MessageOf(labels.Add("a=\xe9")), HasSubstr("UTF-8"));
  EXPECT_THAT(MessageOf(labels.Add("a = b")), HasSubstr("without blanks"));
  for (int i = 0; i < 32; ++i) EXPECT_TRUE(labels.Add(absl::StrCat("l", i, "=v")).ok());
  EXPECT_THAT(MessageOf(labels.Add("a=v")), HasSubstr("32 labels"));
}

}  // namespace
}  // namespace gapless::child
