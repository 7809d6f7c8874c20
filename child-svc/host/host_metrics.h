#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "child-svc/host/machine.h"
#include "child-svc/host/proc_files.h"
#include "child-svc/host/space_probes.h"
#include "child-svc/input/row_builder.h"

namespace gapless::child {

inline constexpr std::string_view kHostJob = "node";
// Always 1, like that of a scrape that succeeds. Dashboards and alerts select machines by it.
inline constexpr std::string_view kHostUp = "up";

// The labels that every host metric has.
Labels HostLabels(std::string_view child);

// This machine's metrics as node_exporter names them, with the labels job="node" and
// instance=`child`.
class HostMetrics {
 public:
  struct Row {
    const WriteBatch& batch;  // Lasts until the next Read.
    // The first fault of each file that has one. Other lines and files are in the batch.
    std::vector<absl::Status> faults;
  };

  HostMetrics(Machine machine, std::string child);

  Row Read(Time time);

 private:
  absl::Status AddLines(const ProcFile& file);

  const Machine machine_;
  const std::string child_;
  SpaceProbes probes_{{}};
  RowBuilder row_;
};

}  // namespace gapless::child
