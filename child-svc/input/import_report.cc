#include "child-svc/input/import_report.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gapless::child {

void ImportReport::List(RefusedLine line) {
  const auto place = std::ranges::upper_bound(first_refused, line.number, {}, &RefusedLine::number);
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
  return text;
}

}  // namespace gapless::child
