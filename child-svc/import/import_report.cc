#include "child-svc/import/import_report.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gapless::child {

void ImportReport::List(RefusedLine line) {
  const auto place = std::ranges::upper_bound(first_refused, line.number, {}, &RefusedLine::number);
  if (place != first_refused.begin() && std::prev(place)->number == line.number) return;
  first_refused.insert(place, std::move(line));
  if (first_refused.size() > kMaxListedLines) first_refused.pop_back();
}

std::string ImportReport::ToText() const {
  std::string text =
      absl::StrCat("stored ", stored, ", duplicate ", duplicates, ", refused ", refused, "\n");
  for (const RefusedLine& line : first_refused) {
    absl::StrAppend(&text, "line ", line.number, ": ", line.cause, "\n");
  }
  if (refused > first_refused.size()) {
    absl::StrAppend(&text, "and ", refused - first_refused.size(), " more\n");
  }
  if (lacks_end) text += "the body does not end with # EOF, so it may have been cut short\n";
  if (lacks_content_type) {
    text +=
        "the body has # EOF: send OpenMetrics with Content-Type: application/openmetrics-text\n";
  } else if (expired > 0) {
    absl::StrAppend(&text, expired,
                    " samples are older than this child keeps: restart it with a longer "
                    "--retention and a --max-disk that has room, and send it all again\n");
  }
  return text;
}

}  // namespace gapless::child
