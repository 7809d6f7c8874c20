#include "common/process/memory.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <new>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"

namespace gapless::process {
namespace {

// The limits of a group's ancestors hold too. In a container, only the top directory may exist.
uint64_t GroupLimit(const std::filesystem::path& mount, std::filesystem::path group,
                    const char* file) {
  uint64_t lowest = UINT64_MAX;
  for (;; group = group.parent_path()) {
    uint64_t limit = 0;
    if (std::ifstream(mount / group.relative_path() / file) >> limit) {
      lowest = std::min(lowest, limit);
    }
    if (!group.has_relative_path()) return lowest;
  }
}

std::atomic<LogFormat> last_line_format;

// Writes straight to standard error, because the log allocates, and this thread may hold its lock.
[[noreturn]] void ExitWithLastLine(const char* message) {
  static std::atomic_flag is_exiting;
  if (is_exiting.test_and_set()) {
    while (true) pause();
  }
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const auto midnight = std::chrono::floor<std::chrono::days>(now);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss time(now - midnight);
  const bool is_json = last_line_format == LogFormat::kJson;
  std::array<char, 256> line{};
  const int size = std::snprintf(
      line.data(), line.size(), "%s%04d-%02u-%02uT%02d:%02d:%02d.%03dZ%s%s\"%s\n",
      is_json ? R"({"time":")" : "time=", static_cast<int>(date.year()),
      static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
      static_cast<int>(time.hours().count()), static_cast<int>(time.minutes().count()),
      static_cast<int>(time.seconds().count()), static_cast<int>(time.subseconds().count()),
      is_json ? R"(","level":"error","msg":")" : R"( level=error msg=")", message,
      is_json ? "}" : "");
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), size);
  _exit(EXIT_FAILURE);
}

[[noreturn]] void ExitOutOfMemory() {
  ExitWithLastLine("out of memory: an allocation failed; exiting now");
}

// Libraries in C, gRPC's core among them, abort without a word when malloc fails. Any other abort
// goes on to dump core.
void OnAbort(int /*signal*/) {
  if (errno == ENOMEM) ExitOutOfMemory();
}

std::terminate_handler usual_terminate;

// A thread's stack is an allocation too, whose failure is an exception of another type.
[[noreturn]] void OnTerminate() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    ExitOutOfMemory();
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again) {
      ExitWithLastLine("out of memory or of processes: a thread cannot start; exiting now");
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the usual handler names it.
  }
  usual_terminate();
  std::abort();
}

}  // namespace

uint64_t MemoryLimit(const std::filesystem::path& root) {
  uint64_t limit = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const std::filesystem::path mount = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is ID:CONTROLLERS:PATH. Version 2 of control groups names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (fields[1].empty()) {
      limit = std::min(limit, GroupLimit(mount, fields[2], "memory.max"));
    } else if (absl::StrContains(fields[1], "memory")) {
      limit = std::min(limit, GroupLimit(mount / "memory", fields[2], "memory.limit_in_bytes"));
    }
  }
  return limit;
}

// A freed chunk in a fast bin still separates its neighbours from the end of a thread's heap.
// malloc_trim joins them to that end, and then trims the end of the main heap alone.
void ConfigureAllocator(int heaps) {
  mallopt(M_MXFAST, 0);
  mallopt(M_ARENA_MAX, heaps);
}

void ReturnFreedMemory() { malloc_trim(0); }

void ExitWhenOutOfMemory(LogFormat format) {
  last_line_format = format;
  std::set_new_handler(ExitOutOfMemory);
  usual_terminate = std::set_terminate(OnTerminate);
  GAPLESS_CHECK(std::signal(SIGABRT, OnAbort) != SIG_ERR);
}

}  // namespace gapless::process
