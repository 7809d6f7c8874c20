#include "common/rocks/archives.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/model/status.h"
#include "common/rocks/data_directory.h"
#include "common/rocks/files.h"

namespace gapless {
namespace {

namespace fs = std::filesystem;

// Each is as large as the store was.
constexpr size_t kMaxArchives = 4;

}  // namespace

uint64_t NumberOf(const fs::path& path) {
  const std::string stem = path.stem();
  uint64_t number = 0;
  return absl::SimpleAtoi(stem.substr(stem.find('-') + 1), &number) ? number : 0;
}

std::vector<fs::path> ListArchives(const fs::path& data) {
  std::vector<fs::path> archives = ListFiles(data / kArchiveDirectory, "");
  std::erase_if(archives, [](const fs::path& path) {
    return !Exists(path / "tables") || path.has_extension();
  });
  std::ranges::sort(archives, {}, NumberOf);
  return archives;
}

absl::Status Archive(const fs::path& replaced, const fs::path& tables) {
  // The new tables have not been written to since the salvage, so their numbers start just below.
  uint64_t number = UINT64_MAX;
  for (const char* kind : {".sst", ".log"}) {
    for (const fs::path& file : ListFiles(tables, kind))
      number = std::min(number, NumberOf(file) - 1);
  }
  const fs::path archive = tables.parent_path() / kArchiveDirectory / absl::StrCat(number);
  GAPLESS_RETURN_IF_ERROR(DataDirectory::Open(archive).status());
  GAPLESS_RETURN_IF_ERROR(RenameSynced(replaced, archive / "tables"));
  const std::vector<fs::path> archives = ListArchives(tables.parent_path());
  for (size_t i = 0; i + kMaxArchives < archives.size(); ++i) RemoveTree(archives[i]);
  return absl::OkStatus();
}

bool SortOutReturnedFiles(const fs::path& tables) {
  const std::vector<fs::path> archives = ListArchives(tables.parent_path());
  if (archives.empty()) return false;
  bool has_any = false;
  for (const fs::path& file : ListFiles(tables, "")) {
    if ((file.extension() != ".sst" && file.extension() != ".log") || NumberOf(file) == 0) continue;
    const auto archive = std::ranges::lower_bound(archives, NumberOf(file), {}, NumberOf);
    if (archive == archives.end()) continue;
    has_any |= RenameSynced(file, *archive / "tables" / file.filename()).ok();
  }
  return has_any;
}

}  // namespace gapless
