#include "common/model/series_name.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<SeriesName> Name(std::vector<Label> labels) {
  return SeriesName::From(labels, "shop");
}

std::string ErrorOf(std::vector<Label> labels) {
  return MessageOf(Name(std::move(labels)).status());
}

TEST(SeriesName, SplitsSortsAndDropsEmptyLabels) {
  const auto name =
      Name({{"mode", "idle"}, {"job", "n"}, {"x", ""}, {"__name__", "m"}, {"cpu", "0"}});
  ASSERT_TRUE(name.ok());
  EXPECT_EQ(name->chart.packed(), "__name__\xffm\xffjob\xffn\xff");
  EXPECT_THAT(OutgoingLabels(name->chart, name->dimension, "shop"),
              ElementsAre(Label{"__name__", "m"}, Label{"child", "shop"}, Label{"cpu", "0"},
                          Label{"job", "n"}, Label{"mode", "idle"}));
}

TEST(SeriesName, KeepsAnotherChildsNameAsExported) {
  EXPECT_TRUE(Name({{"__name__", "m"}, {"child", "shop"}})->dimension.empty());
  EXPECT_EQ(Name({{"__name__", "m"}, {"child", "ship"}})->dimension.Get("exported_child"), "ship");

  const auto both = Name({{"__name__", "m"}, {"child", "a"}, {"exported_child", "b"}});
  EXPECT_EQ(both->dimension.Get("exported_exported_child"), "a");
  EXPECT_EQ(both->dimension.Get("exported_child"), "b");
}

TEST(SeriesName, NamesWhatIsWrong) {
  const std::string half(kMaxLabelBytes / 2, 'x');
  EXPECT_THAT(ErrorOf({{"a", "b"}}), HasSubstr("no metric name"));
  EXPECT_THAT(ErrorOf({{"__name__", "m"}, {"a", "1"}, {"a", "2"}}), HasSubstr("is repeated"));
  EXPECT_THAT(ErrorOf({{"__name__", "m"}, {"a", "\xff"}}), HasSubstr("not valid UTF-8"));
  EXPECT_THAT(ErrorOf({{"__name__", half}, {"a", half}}), HasSubstr("the limit is 16384"));
}

TEST(Labels, RefusesWhatItDidNotPack) {
  EXPECT_TRUE(Labels::FromPacked("k\xffv\xff").ok());
  EXPECT_FALSE(Labels::FromPacked("k\xffv").ok());
  EXPECT_FALSE(Labels::FromPacked("z\xffv\xffk\xffv\xff").ok());
  EXPECT_FALSE(Labels::FromPacked("k\xff\xff").ok());
}

TEST(Text, ChecksUtf8) {
  EXPECT_TRUE(IsValidUtf8("żółć \xf0\x9f\x9a\xa2"));
  for (const char* bad : {"\x80", "\xc0\x80", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(IsValidUtf8(bad)) << Quoted(bad);
  }
}

TEST(Text, QuotingKeepsTextOnOneLine) { EXPECT_EQ(Quoted("a\n\"é\""), R"("a\n\"é\"")"); }

}  // namespace
}  // namespace gapless
