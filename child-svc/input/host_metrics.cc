#include "child-svc/input/host_metrics.h"

#include <array>
#include <utility>

#include "absl/strings/str_split.h"
#include "common/base/read_file.h"
#include "common/base/status.h"

namespace gapless::child {

Labels HostLabels(std::string_view child) {
  std::array labels{Label{kJobLabel, kHostJob}, Label{kInstanceLabel, child}};
  return Labels::From(labels).value_or(Labels());
}

HostMetrics::HostMetrics(std::string proc_directory, std::string child)
    : proc_directory_(std::move(proc_directory)), row_(std::string(kHostJob), std::move(child)) {}

HostMetrics::Row HostMetrics::Read(Time time) {
  row_.Begin(time);
  std::vector<absl::Status> faults;
  for (const ProcFile& file : ProcFiles()) {
    if (absl::Status read = AddLines(file); !read.ok()) faults.push_back(std::move(read));
  }
  return {row_.End(), std::move(faults)};
}

absl::Status HostMetrics::AddLines(const ProcFile& file) {
  const std::string path = absl::StrCat(proc_directory_, "/", ToAbsl(file.path));
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, path, kMaxProcFileBytes));
  absl::Status fault;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (line.empty()) continue;
    if (const absl::Status read = file.read_line(ToStd(line), row_); !read.ok()) {
      fault.Update({read.code(), absl::StrCat(path, ", line ", number, ": ", read.message())});
    }
  }
  return fault;
}

}  // namespace gapless::child
