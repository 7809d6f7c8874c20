#include "common/model/legacy_name.h"

#include <gtest/gtest.h>

namespace gapless {
namespace {

TEST(LegacyName, EscapesOnlyNamesThatNeedQuotes) {
  EXPECT_EQ(LegacyName("a_b:c9", NameKind::kMetric), "a_b:c9");
  EXPECT_EQ(LegacyName("a:b", NameKind::kLabel), "U__a_3a_b");
  EXPECT_EQ(LegacyName("a.b_c:d", NameKind::kMetric), "U__a_2e_b__c:d");
  EXPECT_EQ(LegacyName("5xx5", NameKind::kLabel), "U___35_xx5");
  EXPECT_EQ(LegacyName("é花🎉", NameKind::kMetric), "U___e9__82b1__1f389_");
}

}  // namespace
}  // namespace gapless
