#include "child-svc/host/machine.h"

#include <filesystem>
#include <system_error>

#include "common/base/read_file.h"

namespace gapless::child {
namespace {

// The kernel gives the namespaces that it boots with fixed numbers.
constexpr const char* kFirstPidNamespace = "pid:[4026531836]";
constexpr const char* kFirstUtsNamespace = "uts:[4026531838]";

// A kernel without that kind of namespace has no such link.
bool IsInNamespace(const std::string& kind, const char* name) {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/ns/" + kind, error) == name || error;
}

}  // namespace

absl::StatusOr<std::string> ReadProcFile(const std::string& path) {
  return ReadFile(path, path, kMaxProcFileBytes);
}

Machine Machine::At(const std::string& proc_directory) {
  Machine machine{.proc = proc_directory, .own_proc = "/proc"};
  std::error_code ignored;
  const bool is_mounted_in = !std::filesystem::equivalent(machine.proc, machine.own_proc, ignored);
  const bool has_all_processes = IsInNamespace("pid", kFirstPidNamespace);
  if (is_mounted_in || has_all_processes) machine.init = machine.proc + "/1";
  // A container may share the machine's processes, and then shows only by its runtime's mark.
  machine.is_contained = is_mounted_in || !has_all_processes ||
                         std::filesystem::exists("/.dockerenv", ignored) ||
                         std::filesystem::exists("/run/.containerenv", ignored);
  machine.has_host_name = !machine.is_contained || IsInNamespace("uts", kFirstUtsNamespace);
  return machine;
}

}  // namespace gapless::child
