#include "common/model/history.h"

#include <algorithm>
#include <array>

namespace gapless {

Revision SharedRevision(std::span<const Run> a, Revision a_end, std::span<const Run> b,
                        Revision b_end) {
  for (auto run = a.rbegin(); run != a.rend(); ++run) {
    const auto same = std::ranges::find(b, run->id, &Run::id);
    if (same != b.end()) return std::min(a_end, same + 1 == b.end() ? b_end : (same + 1)->start);
    a_end = std::min(a_end, run->start);
  }
  return Revision{0};
}

bool HasPassed(std::span<const Run> runs, Revision end, RunId run, Revision revision) {
  return SharedRevision(std::array{Run{.id = run}}, revision, runs, end) == revision;
}

std::vector<TimeRange> DowntimesOf(std::span<const Run> runs, TimeRange range) {
  std::vector<TimeRange> spans;
  for (const Run& run : runs) {
    const TimeRange down{run.down_since, run.started};
    if (run.down_since == Time() || down.length() < std::chrono::seconds(1)) continue;
    if (!down.Overlaps(range)) continue;
    spans.push_back(down.Intersect(range));
    range.after = spans.back().before;
  }
  return spans;
}

}  // namespace gapless
