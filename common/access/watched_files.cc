#include "common/access/watched_files.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::access {
namespace {

// An operator may give a flag the secret itself in place of a path, and errors must not log that.
bool LooksLikePath(const std::filesystem::path& path) {
  std::error_code ignored;
  const size_t extension = path.extension().native().size();
  return std::filesystem::exists(path, ignored) || (extension > 1 && extension <= 6) ||
         (path.parent_path() != "/" && std::filesystem::exists(path.parent_path(), ignored));
}

std::string Describe(const WatchedFiles::File& file) {
  return absl::StrCat("--", file.flag, " ",
                      LooksLikePath(file.path) ? Quoted(file.path) : "(expected a file's path)");
}

}  // namespace

WatchedFiles::Texts WatchedFiles::Read() const {
  std::vector<std::string> texts;
  for (const File& file : files_) {
    std::error_code ignored;
    if (std::filesystem::is_other(file.path, ignored)) {
      return absl::InvalidArgumentError(Describe(file) +
                                        " is a pipe or a device, which cannot be read again");
    }
    GAPLESS_ASSIGN_OR_RETURN(texts.emplace_back(),
                             ReadFile(file.path, Describe(file), kMaxWatchedFileBytes));
  }
  return texts;
}

void WatchedFiles::Apply(const Texts& texts) {
  fault_ = texts.ok() ? load_(*texts) : texts.status();
  // FailedPrecondition may pass with time, as for a certificate that is not valid yet.
  is_settled_ = !absl::IsFailedPrecondition(fault_);
  if (texts.ok() && !fault_.ok()) {
    const auto describe = [](std::string* out, const File& file) { *out += Describe(file); };
    fault_ = {fault_.code(),
              absl::StrCat(absl::StrJoin(files_, " with ", describe), ": ", fault_.message())};
  }
}

void WatchedFiles::LoadNow() {
  Texts texts = Read();
  if (is_settled_ && texts == seen_) return;
  Apply(seen_ = std::move(texts));
}

void WatchedFiles::Poll() {
  Texts texts = Read();
  if (texts != seen_) {
    seen_ = std::move(texts);
    is_settled_ = false;
  } else if (!is_settled_) {
    Apply(seen_);
  }
}

}  // namespace gapless::access
