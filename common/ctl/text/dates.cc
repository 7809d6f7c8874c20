#include "common/ctl/text/dates.h"

#include <re2/re2.h>

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::ctl {
namespace {

constexpr size_t kMaxDateBytes = 100;

absl::Status Refuse(const std::string& why) { return absl::InvalidArgumentError(why); }

Time OurTime(absl::Time time) { return FromUnixMillis(absl::ToUnixMillis(time)); }
absl::Time AbslTime(Time time) { return absl::FromUnixMillis(ToUnixMillis(time)); }
Period Moment(Time time) { return {time, time}; }

// The patterns let only a few digits through. None at all are 0.
int64_t NumberOf(const std::string& digits) {
  int64_t number = 0;
  return absl::SimpleAtoi(digits, &number) ? number : 0;
}

// Of the digits after a decimal point.
Millis FractionOf(const std::string& digits) {
  return Millis(NumberOf((digits + "000").substr(0, 3)));
}

// A day is not always 24 hours long, so it ends where the next begins.
template <typename Civil>
Period WholeOf(Civil civil, absl::TimeZone zone) {
  return {OurTime(absl::FromCivil(civil, zone)),
          OurTime(absl::FromCivil(civil + 1, zone)) - Millis(1)};
}

std::optional<absl::TimeZone> ParseOffset(const std::string& text) {
  static const RE2 kOffset(R"(([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)");
  if (text == "z" || text == "utc") return absl::UTCTimeZone();
  std::string sign, hours, minutes;
  if (!RE2::FullMatch(text, kOffset, &sign, &hours, &minutes)) return std::nullopt;
  const auto seconds = static_cast<int>(NumberOf(hours) * 3600 + NumberOf(minutes) * 60);
  return absl::FixedTimeZone(sign == "-" ? -seconds : seconds);
}

// An abbreviation such as CST means different things around the world, so only the zone's own
// count.
absl::StatusOr<Time> Locate(absl::CivilSecond civil, const std::string& suffix,
                            absl::TimeZone zone) {
  if (const auto fixed = ParseOffset(suffix)) return OurTime(absl::FromCivil(civil, *fixed));
  const absl::TimeZone::TimeInfo found = zone.At(civil);
  if (found.kind == absl::TimeZone::TimeInfo::SKIPPED) {
    return Refuse("does not exist in this time zone, where the clocks went forward then");
  }
  const auto fits = [&](absl::Time time) {
    return suffix.empty() || absl::EqualsIgnoreCase(suffix, zone.At(time).zone_abbr);
  };
  if (found.pre != found.post && fits(found.pre) && fits(found.post)) {
    return Refuse(absl::StrCat("came twice, since the clocks went back: add ",
                               absl::FormatTime("%Ez", found.pre, zone), " for the first or ",
                               absl::FormatTime("%Ez", found.post, zone), " for the second"));
  }
  if (fits(found.pre)) return OurTime(found.pre);
  if (fits(found.post)) return OurTime(found.post);
  return Refuse("does not end with the time zone in use: write UTC, or an offset such as +01:00");
}

// `rest` is what follows the day: nothing, or a time of day.
absl::StatusOr<Period> WithinDay(absl::CivilDay day, const std::string& rest, absl::TimeZone zone) {
  static const RE2 kClock(
      R"([ t](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([a-z]{1,6}|[+-][\d:]+)?)");
  if (rest.empty()) return WholeOf(day, zone);
  std::string hour, minute, second, fraction, suffix;
  if (!RE2::FullMatch(rest, kClock, &hour, &minute, &second, &fraction, &suffix) ||
      NumberOf(hour) > 23 || NumberOf(minute) > 59 || NumberOf(second) > 59 || suffix == "am" ||
      suffix == "pm") {
    return Refuse("has no time of day from 00:00 to 23:59:59 after the day");
  }
  const absl::CivilSecond civil(day.year(), day.month(), day.day(), NumberOf(hour),
                                NumberOf(minute), NumberOf(second));
  GAPLESS_ASSIGN_OR_RETURN(const Time time, Locate(civil, suffix, zone));
  return Moment(time + FractionOf(fraction));
}

// Takes "1h30m", and "1 hour 30 minutes".
std::optional<Millis> ParseSpokenDuration(std::string text) {
  static const RE2 kUnit(R"((?:(y)ear|(w)eek|(d)ay|(h)our|(m)in(?:ute)?|(s)ec(?:ond)?)s?)");
  static const RE2 kSplitNumber(R"(\d \d)");
  if (RE2::PartialMatch(text, kSplitNumber)) return std::nullopt;
  RE2::GlobalReplace(&text, kUnit, R"(\1\2\3\4\5\6)");
  return ParseDuration(absl::StrReplaceAll(text, {{" ", ""}}));
}

absl::Status Unreadable(const std::string& text) {
  static const RE2 kLocalOrder(R"(\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}\b.*)");
  static const RE2 kNumber(R"(\d+(?:\.\d+)?)");
  static const RE2 kClockAlone(R"(\d\d?:\d\d.*)");
  if (RE2::FullMatch(text, kLocalOrder)) {
    return Refuse(
        "is read differently from country to country: write YEAR-MONTH-DAY, such as "
        "2026-03-04 for the 4th of March");
  }
  if (RE2::FullMatch(text, kNumber)) {
    return Refuse(
        "could be a date, or a count of seconds or milliseconds: write a date such as "
        "2026-03-01, or put @ before Unix seconds");
  }
  if (RE2::FullMatch(text, kClockAlone)) {
    return Refuse("names no day: put today, yesterday or a date before it");
  }
  if (ParseSpokenDuration(text)) return Refuse("is a length of time: add \"ago\"");
  return Refuse(
      "is no date: write 2026-03, 2026-03-01, 2026-03-01 14:00, today, yesterday, now, "
      "3d ago or Unix seconds");
}

absl::StatusOr<Period> ReadDate(std::string_view typed, Time now, absl::TimeZone zone) {
  static const RE2 kNamedDay("(today|yesterday)(.*)");
  static const RE2 kCalendar(R"((\d{4})-(\d\d?)(?:-(\d\d?)([ t].*)?)?)");
  static const RE2 kUnix(R"((?:@(\d{1,11})|([1-9]\d{8,9}))(?:\.(\d+))?)");
  static const RE2 kAgo("-(.+)|(.+) ago");
  static const RE2 kCapitalM(R"(\d ?M\b)");
  if (typed.size() > kMaxDateBytes) return Unreadable("");
  // Dates that are pasted from a page often have a no-break space.
  std::string text = absl::StrReplaceAll(absl::AsciiStrToLower(ToAbsl(typed)),
                                         {{"\t", " "}, {"\u00a0", " "}, {"\u202f", " "}});
  absl::RemoveExtraAsciiWhitespace(&text);

  if (text == "now") return Moment(now);
  if (std::string name, rest; RE2::FullMatch(text, kNamedDay, &name, &rest)) {
    return WithinDay(absl::ToCivilDay(AbslTime(now), zone) - (name == "today" ? 0 : 1), rest, zone);
  }
  if (std::string year, month, day, rest;
      RE2::FullMatch(text, kCalendar, &year, &month, &day, &rest)) {
    const int64_t day_number = day.empty() ? 1 : NumberOf(day);
    const absl::CivilDay civil(NumberOf(year), NumberOf(month), day_number);
    if (civil.month() != NumberOf(month) || civil.day() != day_number) {
      return Refuse("is not in the calendar: the order is YEAR-MONTH-DAY");
    }
    if (day.empty()) return WholeOf(absl::CivilMonth(civil), zone);
    return WithinDay(civil, rest, zone);
  }
  if (std::string marked, bare, fraction; RE2::FullMatch(text, kUnix, &marked, &bare, &fraction)) {
    return Moment(FromUnixMillis(NumberOf(marked + bare) * 1000) + FractionOf(fraction));
  }
  if (std::string signed_length, length; RE2::FullMatch(text, kAgo, &signed_length, &length)) {
    if (RE2::PartialMatch(std::string(typed), kCapitalM) || absl::StrContains(text, "mo")) {
      return Refuse("may count months, which differ in length: write 30d ago, or name the month");
    }
    if (const auto ago = ParseSpokenDuration(signed_length + length)) return Moment(now - *ago);
  }
  return Unreadable(text);
}

}  // namespace

absl::StatusOr<Period> ParseDate(std::string_view text, Time now, absl::TimeZone zone) {
  absl::StatusOr<Period> period = ReadDate(text, now, zone);
  if (period.ok() && (period->last < kAllTime.after || period->first > kAllTime.before)) {
    period = Refuse("is outside the years 1970 to 4199, which a sample may have");
  }
  if (period.ok()) return period;
  return Refuse(absl::StrCat(Quoted(text), " ", period.status().message()));
}

std::string FormatDate(Time time, absl::TimeZone zone) {
  const bool is_whole = ToUnixMillis(time) % 1000 == 0;
  return absl::FormatTime(is_whole ? "%Y-%m-%d %H:%M:%S %Z" : "%Y-%m-%d %H:%M:%E3S %Z",
                          AbslTime(time), zone);
}

}  // namespace gapless::ctl
