#include "common/coverage/spans.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"

namespace gapless::coverage {
namespace {

// A time in which a chart has neither a sample nor a gap.
struct Absence {
  TimeRange range;
  State state{};
  Millis tolerance{0};

  // The samples around a span are 1 ms further apart than it is long.
  bool Tolerates(TimeRange piece) const { return piece.length() < tolerance; }
};

// The time before, between and after the runs, as far as it is known.
std::vector<Absence> AbsencesAround(std::span<const Run> runs, TimeRange range, Time known_until) {
  std::vector<Absence> absences;
  for (size_t i = 0; i <= runs.size(); ++i) {
    Absence absence{{range.after, range.before}, State::kNotCollected};
    if (i > 0) {
      absence.range.after = runs[i - 1].last;
      absence.tolerance = runs[i - 1].tolerance_after;
    }
    if (i < runs.size()) {
      absence.range.before = runs[i].first - Millis(1);
      absence.tolerance = std::max(absence.tolerance, runs[i].tolerance_before);
    }
    absence.range.before = std::min(absence.range.before, known_until);
    if (absence.range.Overlaps(range)) absences.push_back(absence);
  }
  return absences;
}

// Gives the pieces of an absence their reasons.
void AddExplained(const Absence& absence, const Causes& of_child,
                  std::span<const TimeRange> outages, std::vector<Span>& spans) {
  std::vector<Span> pieces;
  Time done = absence.range.after;
  const auto add_until = [&](Time until, Reason reason) {
    if (until > done) pieces.push_back({{done, until}, {absence.state, reason}});
    done = std::max(done, until);
  };
  const auto add_outages_until = [&](Time until) {
    auto outage =
        std::ranges::partition_point(outages, [&](TimeRange span) { return span.before <= done; });
    for (; outage != outages.end() && outage->after < until; ++outage) {
      add_until(outage->after, Reason::kNone);
      add_until(std::min(outage->before, until), Reason::kTargetDown);
    }
    add_until(until, Reason::kNone);
  };
  for (const auto& [range, cause] : of_child.Within(absence.range)) {
    if (!cause.is_absence()) continue;
    add_outages_until(range.after);
    add_until(range.before, cause.reason);
  }
  add_outages_until(absence.range.before);

  // A reason seldom begins and ends just at a sample, and takes in the slivers that this leaves.
  for (size_t i = 0; i < pieces.size(); ++i) {
    Span& piece = pieces[i];
    if (piece.value.reason != Reason::kNone || !absence.Tolerates(piece.range)) continue;
    for (const size_t other : {i + 1, i - 1}) {
      if (other < pieces.size() && pieces[other].range.length() > piece.range.length()) {
        piece.value = pieces[other].value;
      }
    }
  }
  spans.insert(spans.end(), pieces.begin(), pieces.end());
}

// Puts the spans in order, cuts them to `range`, and joins those that go on alike.
std::vector<Span> Tidy(std::vector<Span> spans, TimeRange range) {
  std::ranges::sort(spans, {}, [](const Span& span) { return span.range.after; });
  std::vector<Span> tidy;
  for (Span span : spans) {
    span.range = span.range.Intersect(range);
    if (span.range.empty()) continue;
    if (!tidy.empty() && tidy.back().range.before == span.range.after &&
        tidy.back().value == span.value) {
      tidy.back().range.before = span.range.before;
    } else if (tidy.size() < kMaxSpansPerChart) {
      tidy.push_back(span);
    } else {
      tidy.push_back({{span.range.after, range.before}, {State::kUnknown, Reason::kTooManySpans}});
      break;
    }
  }
  return tidy;
}

}  // namespace

absl::StatusOr<std::vector<Span>> SpansOf(Runs& runs, const Causes& gaps, const ChildFacts& child,
                                          FindOutages find_outages) {
  const std::vector<Run>& joined = runs.Joined();
  TimeRange life;
  if (!joined.empty()) life = TimeRange::Closed(joined.front().first, joined.back().last);
  if (!gaps.empty()) life = life.Hull(gaps.front().range).Hull(gaps.back().range);

  // These hold whatever samples there are.
  Causes certain;
  for (const auto& [range, cause] : child.causes.Within({child.heard_until, kAllTime.before})) {
    certain.Set(range, cause);
  }
  const Time cut = runs.cut().value_or(kAllTime.before);
  certain.Set({cut, child.heard_until}, {State::kUnknown, Reason::kTooManySpans});
  for (const auto& [range, cause] : gaps) certain.Set(range, cause);
  std::vector<Span> spans(certain.begin(), certain.end());

  // A gap of the child may be this chart's, wherever the chart has no samples.
  Causes possible;
  for (auto [range, cause] : child.causes) {
    // A chart that --retain keeps longer has its silences among what others have lost to expiry.
    if (cause.reason == Reason::kExpired && !life.empty()) {
      range.before = std::min(range.before, life.after);
    }
    if (!cause.is_absence()) possible.Set(range, cause);
  }

  std::vector<Absence> absences;
  TimeRange unexplained;
  for (const Absence& around :
       AbsencesAround(joined, child.range, std::min(cut, child.heard_until))) {
    for (const TimeRange hole : certain.Holes(around.range)) {
      // A gap seldom begins and ends just at a sample, and the slivers beside it are no silences.
      if (around.Tolerates(hole)) continue;
      for (const Span& span : possible.Within(hole)) spans.push_back(span);
      for (const TimeRange piece : possible.Holes(hole)) {
        if (around.Tolerates(piece) || !piece.Overlaps(child.range)) continue;
        const State state = life.Contains(piece) ? State::kSilent : State::kNotCollected;
        absences.push_back({piece, state, around.tolerance});
        unexplained = unexplained.Hull(piece.Intersect(child.range));
      }
    }
  }
  GAPLESS_ASSIGN_OR_RETURN(const auto outages, find_outages(unexplained));
  for (const Absence& absence : absences) AddExplained(absence, child.causes, outages, spans);
  return Tidy(std::move(spans), child.range);
}

}  // namespace gapless::coverage
