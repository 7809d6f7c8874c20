#include "tests/bench/tool/nodes.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gapless {

Trace NodeTrace(const Nodes& nodes, size_t node, bool has_child_label) {
  std::mt19937_64 random(node);
  const Millis interval = std::chrono::seconds(nodes.interval_seconds);
  Trace trace;
  Time time = nodes.end - Millis(random() % interval.count());
  trace.times.resize(nodes.rows);
  for (size_t row = nodes.rows; row-- > 0; time -= interval) trace.times[row] = time;

  std::string labels = absl::StrCat(R"(,instance="node-)", node, R"(:9100")");
  if (has_child_label) absl::StrAppend(&labels, R"(,child="node-)", node, "\"");
  for (const Trace::Series& recorded : RecordedTrace().series) {
    if (!absl::StrContains(recorded.name, R"({job="node")")) continue;
    const bool is_cpu = recorded.name.starts_with("node_cpu_seconds_total{");
    const size_t kept = std::min(nodes.rows, is_cpu ? nodes.cpu_rows : nodes.recent_rows);
    const size_t rows = node < nodes.whole ? nodes.rows : kept;
    trace.series.push_back(
        {std::string(recorded.name).insert(recorded.name.size() - 1, labels), recorded.ref,
         ExtendSeries(recorded.values, rows, nodes.interval_seconds, random), nodes.rows - rows});
  }
  return trace;
}

}  // namespace gapless
