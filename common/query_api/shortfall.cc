#include "common/query_api/shortfall.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/coarse_spans.h"

namespace gapless::query_api {
namespace {

const char* NameOfState(coverage::State state) {
  if (state == coverage::State::kPending) return "pending";
  if (state == coverage::State::kSkipped) return "skipped";
  return state == coverage::State::kLost ? "lost" : "unknown";
}

int GravityOf(const Shortfall& shortfall) {
  const coverage::State state = shortfall.lack.state();
  return state == coverage::State::kUnknown ? 0 : static_cast<int>(state);
}

std::string WhoLacks(const Shortfall& shortfall) {
  if (shortfall.children.empty()) {
    return shortfall.lack.kind == Lack::Kind::kOtherShard ? "the children of other shards"
                                                          : "all children";
  }
  const bool is_one = shortfall.children.size() + shortfall.more_children == 1;
  std::string text = is_one ? "child " : "children ";
  if (shortfall.lack.kind == Lack::Kind::kUnreached) text = "the " + text + "at ";
  for (const char* separator = ""; const std::string& child : shortfall.children) {
    absl::StrAppend(&text, std::exchange(separator, ", "), Quoted(child));
  }
  if (shortfall.more_children > 0)
    absl::StrAppend(&text, " and ", shortfall.more_children, " more");
  return text;
}

std::string WhenLacks(const std::vector<TimeRange>& spans) {
  const TimeRange hull = spans.front().Hull(spans.back());
  std::string text = spans.size() == 1 ? "" : absl::StrCat(" in ", spans.size(), " spans");
  if (hull.after > kAllTime.after) text += " from " + FormatTime(hull.after);
  if (hull.before < kAllTime.before) text += " to " + FormatTime(hull.before);
  return text;
}

}  // namespace

coverage::State Lack::state() const {
  return gap ? coverage::Cause::Of(*gap).state : coverage::State::kUnknown;
}

std::string_view Lack::Explain() const {
  switch (kind) {
    case Kind::kGap:
      break;
    case Kind::kAway:
      return "not connected, and has not delivered this time yet";
    case Kind::kAnnouncing:
      return "connected, but has not told of this time yet";
    case Kind::kGathering:
      return "not delivered yet, under --send-interval";
    case Kind::kNeverHeard:
      return "never connected to this service";
    case Kind::kUnreached:
      return "expected, but never connected";
    case Kind::kOtherShard:
      return "this parent is a shard, and holds only its share";
    case Kind::kUnheardSibling:
      return coverage::Explain({state(), coverage::Reason::kSiblingNotHeard});
  }
  return gap ? gapless::Explain(*gap) : "";
}

std::string Shortfall::ToText() const {
  return absl::StrCat("incomplete: samples of ", WhoLacks(*this), WhenLacks(spans), " are ",
                      NameOfState(lack.state()), ": ", ToAbsl(lack.Explain()));
}

void ShortfallTally::Add(Lack lack, std::string_view child, TimeRange span) {
  if (span.empty()) return;
  auto& children = spans_[lack];
  auto it = children.find(child);
  if (it == children.end()) it = children.emplace(child, Spans()).first;
  AddCoarsely(span, it->second, kMaxSpans);
}

std::vector<Shortfall> ShortfallTally::List() const {
  size_t pairs = 0;
  for (const auto& [lack, children] : spans_) pairs += children.size();

  std::vector<Shortfall> list;
  for (const auto& [lack, children] : spans_) {
    const auto unnamed = unnamed_.find(lack);
    const bool is_apart = pairs <= kMaxListedApart && unnamed == unnamed_.end();
    Shortfall shortfall{lack};
    Spans all;
    const auto finish = [&] {
      for (const auto& span : std::exchange(all, {})) shortfall.spans.push_back(span.range);
      list.push_back(std::exchange(shortfall, {shortfall.lack}));
    };
    for (const auto& [child, spans] : children) {
      if (shortfall.children.size() == kMaxNames) {
        ++shortfall.more_children;
      } else if (!child.empty()) {
        shortfall.children.push_back(child);
      }
      for (const auto& span : spans) AddCoarsely(span.range, all, kMaxSpans);
      if (is_apart) finish();
    }
    if (unnamed != unnamed_.end()) shortfall.more_children += unnamed->second;
    if (!is_apart) finish();
  }
  std::ranges::stable_sort(list, std::greater(), GravityOf);
  return list;
}

std::vector<std::string> WarningsOf(const std::vector<Shortfall>& shortfalls) {
  std::vector<std::string> warnings;
  warnings.reserve(shortfalls.size());
  for (const Shortfall& shortfall : shortfalls) warnings.push_back(shortfall.ToText());
  return warnings;
}

}  // namespace gapless::query_api
