#include "common/ctl/text/dates.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/status.h"

namespace gapless::ctl {
namespace {

using testing::HasSubstr;

// The result in UTC, or the error. It is 00:30 on Monday the 30th of March 2026 in Berlin, whose
// clocks went forward the day before.
std::string ReadIn(std::string_view text, const char* zone_name = "Europe/Berlin") {
  absl::TimeZone zone;
  EXPECT_TRUE(absl::LoadTimeZone(zone_name, &zone));
  const auto period = ParseDate(text, FromUnixMillis(1'774'823'400'000), zone);
  if (!period.ok()) return MessageOf(period.status());
  if (period->first == period->last) return FormatTime(period->first);
  return FormatTime(period->first) + " " + FormatTime(period->last);
}

TEST(Dates, ADayOrAMonthIsAllOfItInTheZone) {
  EXPECT_EQ(ReadIn("2026-03-01"), "2026-02-28T23:00:00.000Z 2026-03-01T22:59:59.999Z");
  EXPECT_EQ(ReadIn("2026-3-1"), ReadIn("2026-03-01"));
  EXPECT_EQ(ReadIn("2026-03"), "2026-02-28T23:00:00.000Z 2026-03-31T21:59:59.999Z");
  EXPECT_EQ(ReadIn("2024-02", "UTC"), "2024-02-01T00:00:00.000Z 2024-02-29T23:59:59.999Z");
  EXPECT_EQ(ReadIn("2025-12", "UTC"), "2025-12-01T00:00:00.000Z 2025-12-31T23:59:59.999Z");
}

TEST(Dates, TodayAndYesterdayAreThoseOfTheZone) {
  EXPECT_EQ(ReadIn("today"), "2026-03-29T22:00:00.000Z 2026-03-30T21:59:59.999Z");
  EXPECT_EQ(ReadIn("Yesterday"), "2026-03-28T23:00:00.000Z 2026-03-29T21:59:59.999Z");
  EXPECT_EQ(ReadIn("today", "UTC"), "2026-03-29T00:00:00.000Z 2026-03-29T23:59:59.999Z");
  EXPECT_EQ(ReadIn("yesterday 14:00"), "2026-03-29T12:00:00.000Z");
}

TEST(Dates, ADayWithoutAMidnightBeginsWhenItDoes) {
  EXPECT_EQ(ReadIn("2026-03-08", "America/Havana"),
            "2026-03-08T05:00:00.000Z 2026-03-09T03:59:59.999Z");
}

TEST(Dates, EachSpellingOfAMomentIsTheSame) {
  for (const char* text :
       {"2026-03-01 14:00", "2026-03-01T14:00:00", " 2026-03-01\t 14:00\r\n",
        "2026-03-01 14:00 CET", "2026-03-01\u00a014:00", "2026-03-01T13:00:00Z",
        "2026-03-01t13:00:00.0009z", "2026-03-01 13:00 UTC", "2026-03-01T18:30:00+05:30",
        "2026-03-01 08:00 -0500", "2026-03-01 15:00+02", "1772370000", "@1772370000"}) {
    EXPECT_EQ(ReadIn(text), "2026-03-01T13:00:00.000Z") << text;
  }
  EXPECT_EQ(ReadIn("2026-03-01 14:00:05,25"), "2026-03-01T13:00:05.250Z");
  EXPECT_EQ(ReadIn("1772370000.5"), "2026-03-01T13:00:00.500Z");
  EXPECT_EQ(ReadIn("@0"), "1970-01-01T00:00:00.000Z");
}

TEST(Dates, ALengthCountsBackFromNow) {
  EXPECT_EQ(ReadIn("now"), "2026-03-29T22:30:00.000Z");
  EXPECT_EQ(ReadIn("3d ago"), "2026-03-26T22:30:00.000Z");
  EXPECT_EQ(ReadIn("3 days ago"), ReadIn("3d ago"));
  for (const char* text :
       {"-90m", "-1h30m", "1h 30m ago", "1 hour 30 minutes ago", "5400 secs ago"}) {
    EXPECT_EQ(ReadIn(text), "2026-03-29T21:00:00.000Z") << text;
  }
}

TEST(Dates, ATimeThatTheClocksSkippedOrRepeatedNeedsMore) {
  EXPECT_THAT(ReadIn("2026-03-29 02:30"), HasSubstr("does not exist"));
  EXPECT_THAT(ReadIn("2026-10-25 02:30"),
              HasSubstr("+02:00 for the first or +01:00 for the second"));
  EXPECT_EQ(ReadIn("2026-10-25 02:30 CEST"), "2026-10-25T00:30:00.000Z");
  EXPECT_EQ(ReadIn("2026-10-25 02:30 CET"), "2026-10-25T01:30:00.000Z");
}

TEST(Dates, WhatIsAmbiguousOrWrongIsRefusedWithTheRemedy) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"03/04/2026", "write YEAR-MONTH-DAY"},
      {"3.4.2026 14:00", "write YEAR-MONTH-DAY"},
      {"26-03-04", "write YEAR-MONTH-DAY"},
      {"2026", "put @ before"},
      {"20260301", "put @ before"},
      {"1772370000000", "milliseconds"},
      {"14:00", "names no day"},
      {"2h", "add \"ago\""},
      {"1M ago", "may count months"},
      {"2 months ago", "may count months"},
      {"2026-02-29", "not in the calendar"},
      {"2026-13", "not in the calendar"},
      {"2026-31-03", "not in the calendar"},
      {"2026-03-00", "not in the calendar"},
      {"2026-03-01 24:00", "time of day"},
      {"2026-03-01 2:00 pm", "time of day"},
      {"2026-03-01 14:00 CST", "write UTC, or an offset"},
      {"2026-03-01 14:00 +25:00", "write UTC, or an offset"},
      {"1969-12", "outside the years"},
      {"9999-01-01", "outside the years"},
      {"100y ago", "outside the years"},
      {"1 2h ago", "is no date"},
      {"-2h ago", "is no date"},
      {"last month", "is no date"},
      {"", "is no date"},
      {"\xff", "is no date"},
      {std::string(5000, '1'), "is no date"}};
  for (const auto& [text, remedy] : cases) EXPECT_THAT(ReadIn(text), HasSubstr(remedy)) << text;
}

TEST(Dates, AShownTimeNamesItsZone) {
  absl::TimeZone berlin;
  ASSERT_TRUE(absl::LoadTimeZone("Europe/Berlin", &berlin));
  EXPECT_EQ(FormatDate(FromUnixMillis(1'772'370'000'000), berlin), "2026-03-01 14:00:00 CET");
  EXPECT_EQ(FormatDate(FromUnixMillis(1'772'370'000'020), absl::UTCTimeZone()),
            "2026-03-01 13:00:00.020 UTC");
}

}  // namespace
}  // namespace gapless::ctl
