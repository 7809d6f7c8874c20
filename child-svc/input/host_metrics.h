#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "child-svc/input/proc_files.h"
#include "child-svc/input/row_builder.h"

namespace gapless::child {

inline constexpr size_t kMaxProcFileBytes = size_t{4} << 20;
inline constexpr std::string_view kHostJob = "node";

// The labels that every host metric has.
Labels HostLabels(std::string_view child);

// This machine's CPU, memory, load, disks and network, as node_exporter names them, with the labels
// job="node" and instance=`child`.
class HostMetrics {
 public:
  struct Row {
    const WriteBatch& batch;  // Lasts until the next Read.
    // The first fault of each file that has one. Other lines and files are in the batch.
    std::vector<absl::Status> faults;
  };

  HostMetrics(std::string proc_directory, std::string child);

  Row Read(Time time);

 private:
  absl::Status AddLines(const ProcFile& file);

  const std::string proc_directory_;
  RowBuilder row_;
};

}  // namespace gapless::child
