#include "common/query/api_time.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_format.h"
#include "common/base/status.h"

namespace gapless::query {
namespace {

using ::testing::HasSubstr;

int64_t MillisOf(std::string_view text) { return ToUnixMillis(ParseApiTime(text).value()); }

TEST(ParseApiTime, ReadsSecondsExactly) {
  EXPECT_EQ(MillisOf("1700000000"), 1700000000000);
  EXPECT_EQ(MillisOf("1.7e9"), 1700000000000);
  EXPECT_EQ(MillisOf("1700000000.0006"), 1700000000001);
  for (const int64_t seconds : {int64_t{1}, int64_t{1700000000}, int64_t{70000000000}}) {
    for (int millis = 0; millis < 1000; ++millis) {
      ASSERT_EQ(MillisOf(absl::StrFormat("%d.%03d", seconds, millis)), seconds * 1000 + millis);
    }
  }
}

TEST(ParseApiTime, ReadsRfc3339) {
  EXPECT_EQ(MillisOf("2023-11-14T22:13:20Z"), 1700000000000);
  EXPECT_EQ(MillisOf("2023-11-14T23:13:20.123999+01:00"), 1700000000123);
}

TEST(ParseApiTime, RefusesOtherText) {
  for (const char* text : {"", "now", "NaN", "Inf", "17,5", "2023-11-14", "2023-11-14T22:13:20"}) {
    EXPECT_THAT(MessageOf(ParseApiTime(text).status()), HasSubstr("is not a time")) << text;
  }
  EXPECT_THAT(MessageOf(ParseApiTime("2023-11-14T23:13:20 01:00").status()), HasSubstr("%2B"));
}

TEST(ParseApiRange, IncludesBothEnds) {
  EXPECT_EQ(ParseApiRange("1", "2").value(),
            (TimeRange{FromUnixMillis(999), FromUnixMillis(2000)}));
}

TEST(ParseApiRange, StaysWithinAllTime) {
  EXPECT_EQ(ParseApiRange("", "").value(), kAllTime);
  EXPECT_EQ(ParseApiRange("-1e300", "1e308").value(), kAllTime);
  // What Prometheus's Go client sends for "no limit".
  EXPECT_EQ(
      ParseApiRange("-292273086-05-16T16:47:06Z", "292277025-08-18T07:12:54.999999999Z").value(),
      kAllTime);
  EXPECT_TRUE(ParseApiRange("1e300", "").value().empty());
}

TEST(ParseApiRange, NamesTheWrongParameter) {
  EXPECT_THAT(MessageOf(ParseApiRange("1", "x").status()), HasSubstr("end: \"x\""));
  EXPECT_THAT(MessageOf(ParseApiRange("2", "1").status()), HasSubstr("is before start"));
}

}  // namespace
}  // namespace gapless::query
