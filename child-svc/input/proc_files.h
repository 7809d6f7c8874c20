#pragma once

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "child-svc/input/row_builder.h"

namespace gapless::child {

// A file of /proc, and how one of its lines becomes node_exporter's metrics.
struct ProcFile {
  std::string_view path;  // Relative to /proc.
  absl::Status (*read_line)(std::string_view line, RowBuilder& row);
};

std::span<const ProcFile> ProcFiles();

}  // namespace gapless::child
