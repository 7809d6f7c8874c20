// Runs scripts in the language of Prometheus's promqltest against the engine.

#include <filesystem>
#include <iostream>
#include <set>
#include <span>
#include <string>

#include "absl/strings/str_format.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "tests/support/promql/runner.h"

namespace gapless::promql::script {
namespace {

struct Counts {
  void Add(Verdict verdict) {
    ++(verdict == Verdict::kPassed ? passed : verdict == Verdict::kFailed ? failed : left_out);
  }
  std::string Row(const std::string& name) const {
    return absl::StrFormat("%8d %8d %8d  %s\n", passed, failed, left_out, name);
  }

  size_t passed = 0;
  size_t failed = 0;
  size_t left_out = 0;
};

std::set<std::filesystem::path> FilesIn(std::span<char*> paths) {
  std::set<std::filesystem::path> files;
  for (const char* path : paths) {
    if (!std::filesystem::is_directory(path)) {
      files.insert(path);
      continue;
    }
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (entry.path().extension() == ".test") files.insert(entry.path());
    }
  }
  return files;
}

absl::StatusOr<std::vector<Outcome>> RunFile(const std::filesystem::path& path) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, " the file", 64 * kMiB));
  return RunScript(text, path.filename().string());
}

int Run(std::span<char*> paths) {
  const std::set<std::filesystem::path> files = FilesIn(paths);
  if (files.empty()) {
    std::cerr << "Usage: promql-script PATH...\nEach is a script, or a directory of *.test.\n";
    return 2;
  }
  std::string table = "  passed   failed left out\n";
  Counts all;
  bool has_unread = false;
  for (const std::filesystem::path& file : files) {
    const std::string name = file.filename();
    const absl::StatusOr<std::vector<Outcome>> outcomes = RunFile(file);
    if (!outcomes.ok()) {
      std::cout << "UNREADABLE " << name << ":" << outcomes.status().message() << "\n";
      table += absl::StrFormat("%26s  %s\n", "unreadable", name);
      has_unread = true;
      continue;
    }
    Counts counts;
    for (const auto& [line, query, verdict, detail] : *outcomes) {
      counts.Add(verdict);
      all.Add(verdict);
      if (verdict == Verdict::kFailed) {
        std::cout << absl::StrFormat("FAILED %s:%d: %s\n%s", name, line, query, detail);
      } else if (verdict == Verdict::kLeftOut) {
        std::cout << absl::StrFormat("LEFT OUT %s:%d: %s\n  %s\n", name, line, query, detail);
      }
    }
    table += counts.Row(name);
  }
  std::cout << "\n" << table << all.Row("in all");
  return has_unread || all.failed > 0 ? 1 : 0;
}

}  // namespace
}  // namespace gapless::promql::script

int main(int argc, char** argv) {
  return gapless::promql::script::Run(std::span(argv, argc).subspan(1));
}
