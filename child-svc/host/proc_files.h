#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "child-svc/input/row_builder.h"

namespace gapless::child {

// A file of /proc, and how one of its lines becomes node_exporter's metrics.
struct ProcFile {
  // Where the file is read. Only a kRequired file is missed, since kernels differ in the others.
  enum class Kind : uint8_t {
    kRequired,    // In --proc-dir.
    kKernelWide,  // There, or else in the process's own /proc, where it is the same.
    kNetwork,     // Each process has its own, so a container needs that of the first process.
    kOfReader,    // It tells of whoever reads it, so it is of no use in a container.
  };

  std::string_view path;  // Relative to /proc.
  absl::Status (*read_line)(std::string_view line, RowBuilder& row);
  Kind kind = Kind::kRequired;
  bool has_headings = false;  // Each line comes together with the line of names before it.
};

std::span<const ProcFile> ProcFiles();

}  // namespace gapless::child
