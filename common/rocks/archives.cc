#include "common/rocks/archives.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/rocks/data_directory.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;

// Each is as large as the store was.
constexpr size_t kMaxArchives = 4;
constexpr const char* kSalvagedFile = "SALVAGED";
constexpr const char* kCopiedFile = "COPIED";

// 0 for tables that no salvage has made, such as those of a backup that was put in their place.
uint64_t SalvagedAbove(const fs::path& tables) {
  uint64_t number = 0;
  return absl::SimpleAtoi(ReadSmallFile(tables / kSalvagedFile), &number) ? number : 0;
}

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

absl::Status MarkAsSalvaged(const fs::path& tables, uint64_t number) {
  return ReplaceSmallFile(tables / kSalvagedFile, absl::StrCat(number));
}

absl::Status MarkAsCopied(const fs::path& tables) {
  return ReplaceSmallFile(tables / kCopiedFile, "");
}

absl::Status Archive(const fs::path& replaced, const fs::path& tables) {
  if (Exists(replaced / kCopiedFile)) {
    for (const fs::path& file : ListFiles(replaced, ".sst")) RemoveTree(file);
  }
  const fs::path archive =
      tables.parent_path() / kArchiveDirectory / absl::StrCat(SalvagedAbove(tables));
  GAPLESS_RETURN_IF_ERROR(DataDirectory::Open(archive).status());
  GAPLESS_RETURN_IF_ERROR(RenameSynced(replaced, archive / "tables"));
  const std::vector<fs::path> archives = ListArchives(tables.parent_path());
  for (size_t i = 0; i + kMaxArchives < archives.size(); ++i) RemoveTree(archives[i]);
  return absl::OkStatus();
}

void KeepDamagedFile(const fs::path& file) {
  const fs::path directory = file.parent_path().parent_path() / kArchiveDirectory;
  std::error_code ignored;
  fs::create_directory(directory, ignored);
  fs::create_hard_link(file, directory / file.filename(), ignored);
  std::vector<fs::path> kept = ListFiles(directory, ".sst");
  std::ranges::sort(kept, {}, NumberOf);
  for (size_t i = 0; i + kMaxArchives < kept.size(); ++i) RemoveTree(kept[i]);
}

bool SortOutReturnedFiles(const fs::path& tables) {
  const std::vector<fs::path> archives = ListArchives(tables.parent_path());
  if (archives.empty()) return false;
  const uint64_t highest = SalvagedAbove(tables);
  bool has_any = false;
  for (const fs::path& file : ListFiles(tables, "")) {
    if ((file.extension() != ".sst" && file.extension() != ".log") || NumberOf(file) == 0) continue;
    const auto archive = std::ranges::lower_bound(archives, NumberOf(file), {}, NumberOf);
    if (archive == archives.end() || NumberOf(file) > highest) continue;
    has_any |= RenameSynced(file, *archive / "tables" / file.filename()).ok();
  }
  return has_any;
}

}  // namespace gapless::rocks
