#pragma once

#include <cstddef>

#include "tests/support/trace.h"

namespace gapless {

// Machines that each have the series of the recorded node_exporter, with values of their own.
// All of it would take hours to load, so most series have only the last rows.
struct Nodes {
  size_t count = 0;
  size_t rows = 0;
  size_t whole = 0;        // The first so many nodes have every row of every series.
  size_t cpu_rows = 0;     // What the others have of node_cpu_seconds_total,
  size_t recent_rows = 0;  // and of the other series.
  size_t interval_seconds = 0;
  Time end;  // Each node's last row is in the interval that ends here, at a moment of its own.
};

// Node 7 has the labels instance="node-7:9100" and, if asked for, child="node-7".
Trace NodeTrace(const Nodes& nodes, size_t node, bool has_child_label);

}  // namespace gapless
