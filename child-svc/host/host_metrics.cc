#include "child-svc/host/host_metrics.h"

#include <array>
#include <utility>

#include "absl/strings/str_split.h"
#include "child-svc/host/file_systems.h"
#include "child-svc/host/system_calls.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// The places to look for a file, in order.
std::vector<std::string> DirectoriesOf(ProcFile::Kind kind, const Machine& machine) {
  if (kind == ProcFile::Kind::kKernelWide) return {machine.proc, machine.own_proc};
  if (kind == ProcFile::Kind::kRequired || !machine.is_contained) return {machine.proc};
  if (kind == ProcFile::Kind::kNetwork && machine.init) return {*machine.init};
  return {};
}

absl::Status ReadLines(const ProcFile& file, const std::string& path, const std::string& text,
                       RowBuilder& row) {
  absl::Status fault;
  size_t number = 0;
  const char* start = nullptr;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (!file.has_headings || number % 2 == 1) start = line.data();
    if (line.empty() || (file.has_headings && number % 2 == 1)) continue;
    if (const absl::Status read = file.read_line({start, line.data() + line.size()}, row);
        !read.ok()) {
      fault.Update({read.code(), absl::StrCat(path, ", line ", number, ": ", read.message())});
    }
  }
  return fault;
}

}  // namespace

Labels HostLabels(std::string_view child) {
  std::array labels{Label{kJobLabel, kHostJob}, Label{kInstanceLabel, child}};
  return Labels::From(labels).value_or(Labels());
}

HostMetrics::HostMetrics(Machine machine, std::string child)
    : machine_(std::move(machine)), child_(std::move(child)), row_(std::string(kHostJob), child_) {}

HostMetrics::Row HostMetrics::Read(Time time) {
  row_.Begin(time);
  std::vector<absl::Status> faults;
  for (const ProcFile& file : ProcFiles()) faults.push_back(AddLines(file));
  faults.push_back(AddClock(row_));
  faults.push_back(AddUname(machine_, child_, row_));
  faults.push_back(AddFileSystems(machine_, probes_, row_));
  faults.push_back(row_.Add({kHostUp, MetricType::kGauge, "Whether the target was read."}, {}, 1));
  std::erase(faults, absl::OkStatus());
  return {row_.End(), std::move(faults)};
}

absl::Status HostMetrics::AddLines(const ProcFile& file) {
  for (const std::string& directory : DirectoriesOf(file.kind, machine_)) {
    const std::string path = absl::StrCat(directory, "/", ToAbsl(file.path));
    const absl::StatusOr<std::string> text = ReadProcFile(path);
    if (text.ok()) return ReadLines(file, path, *text, row_);
    if (file.kind == ProcFile::Kind::kRequired) return text.status();
  }
  return absl::OkStatus();
}

}  // namespace gapless::child
