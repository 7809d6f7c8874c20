#include "common/ctl/commands/selection.h"

#include "common/base/clock.h"
#include "common/ctl/session.h"
#include "common/ctl/text/dates.h"

namespace gapless::ctl {

void Selection::Declare(Syntax& syntax, Syntax::Need need) {
  syntax.AddChild(need, &child);
  DeclareMatch(syntax);
  DeclareDates(syntax);
}

void Selection::DeclareMatch(Syntax& syntax) {
  syntax.flags.AddList("match", "Only the series that match, such as 'up{job=\"node\"}'",
                       flags::TextFlag("SELECTOR"), &match);
}

void Selection::DeclareDates(Syntax& syntax) {
  const flags::FlagType<std::string> date = flags::TextFlag("DATE");
  syntax.flags.Add("start", "From then on: 2026-03-01, '2026-03-01 14:00', yesterday, '3d ago'", "",
                   date, &start_);
  syntax.flags.Add("end", "Until then. A day or a month is included whole", "", date, &end_);
  syntax.flags.Add("during", "That day or month, as both --start and --end", "", date, &during_);
}

absl::Status Selection::ReadDates(Session& session) {
  if (first_ || last_ || (start_.empty() && end_.empty() && during_.empty())) {
    return absl::OkStatus();
  }
  const Time now = WallNow();
  const auto read = [&](const char* flag, const std::string& text) -> absl::StatusOr<Period> {
    absl::StatusOr<Period> period = ParseDate(text, now, session.zone());
    if (period.ok()) return period;
    return absl::InvalidArgumentError(absl::StrCat(flag, " ", period.status().message()));
  };
  if (!start_.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const Period period, read("--start", start_));
    first_ = period.first;
  }
  if (!end_.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const Period period, read("--end", end_));
    last_ = period.last;
  }
  if (!during_.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const Period period, read("--during", during_));
    if (first_ || last_ || period.first == period.last) {
      return absl::InvalidArgumentError(
          "--during takes a day or a month, and goes without --start and --end");
    }
    first_ = period.first;
    last_ = period.last;
  }
  const std::string from = first_ ? FormatDate(*first_, session.zone()) : "the beginning";
  const std::string to = last_ ? " to " + FormatDate(*last_, session.zone()) : " on";
  if (first_ && last_ && *last_ < *first_) {
    return absl::InvalidArgumentError(absl::StrCat("--end is before --start: from ", from, to));
  }
  session.err().Line(absl::StrCat("From ", from, to, "."));
  return absl::OkStatus();
}

}  // namespace gapless::ctl
