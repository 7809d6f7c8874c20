#include <string>

#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ctl/text/dates.h"
#include "common/ctl/text/display.h"
#include "common/ctl/text/table.h"
#include "tests/fuzz/targets.h"

namespace gapless {

// Whatever is accepted is a period, and its first moment reads back as it is shown.
void FuzzDates(std::string_view input) {
  constexpr Time kNow = FromUnixMillis(1'772'370'000'000);
  // Lord Howe's clocks move by half an hour, and Havana's at midnight.
  for (const char* name : {"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Havana"}) {
    absl::TimeZone zone;
    GAPLESS_CHECK(absl::LoadTimeZone(name, &zone));
    const absl::StatusOr<ctl::Period> period = ctl::ParseDate(input, kNow, zone);
    if (!period.ok()) {
      GAPLESS_CHECK(absl::IsInvalidArgument(period.status()));
      continue;
    }
    GAPLESS_CHECK(period->first <= period->last);
    GAPLESS_CHECK(period->last - period->first < std::chrono::days(32));
    if (!kAllTime.Contains(period->first)) continue;
    const auto again = ctl::ParseDate(ctl::FormatDate(period->first, zone), kNow, zone);
    GAPLESS_CHECK(again.ok() && again->first == period->first && again->last == period->first);
  }
}

// No text gets a control character to the terminal, or a line past its edge.
void FuzzTerminalText(std::string_view input) {
  FuzzInput pieces(input);
  const size_t width = 2 + pieces.Byte() % 100;
  std::string shown;
  const ctl::Printer printer([&](std::string_view text) { shown += text; }, width);
  ctl::Table table(printer, {{"A"},
                             {"B", ctl::Column::kNumber},
                             {"C", ctl::Column::kProse},
                             {"D", ctl::Column::kFixed, ctl::kOptional}});
  const auto cell = [&] { return std::string(pieces.Piece()); };
  table.Add({cell(), cell(), cell(), cell()});
  table.Flush();
  printer.Line(pieces.rest(), 4);
  GAPLESS_CHECK(IsValidUtf8(shown));
  for (const absl::string_view line : absl::StrSplit(shown, '\n')) {
    GAPLESS_CHECK(ctl::Harmless(ToStd(line)) == ToStd(line));
    GAPLESS_CHECK(ctl::WidthOf(ToStd(line)) <= width);
  }
}

}  // namespace gapless
