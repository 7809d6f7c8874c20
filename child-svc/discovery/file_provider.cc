#include "child-svc/discovery/file_provider.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/path_pattern.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/clock.h"
#include "common/base/read_file.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

constexpr size_t kMaxTargetFiles = 10'000;
// A file that has just changed may be half written, so it is read once it is the same at two looks.
// One that never is must still be read.
constexpr int kMaxDeferrals = 2;

struct FileStamp {
  bool is_special = false;  // A pipe could block its reader for ever.
  std::array<int64_t, 6> numbers{};

  static FileStamp Of(const std::string& path) {
    struct stat info{};
    if (::stat(path.c_str(), &info) != 0) return {};
    return {!S_ISREG(info.st_mode),
            {static_cast<int64_t>(info.st_ino), info.st_size, info.st_mtim.tv_sec,
             info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec}};
  }

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

class TargetFile {
 public:
  // Returns false once the file is gone.
  bool Look(const std::string& path, bool is_listed, bool may_defer, bool must_read) {
    const FileStamp stamp = is_listed ? FileStamp::Of(path) : FileStamp();
    const bool has_changed = std::exchange(stamp_, stamp) != stamp;
    is_behind_ |= has_changed || must_read;
    if (has_changed && may_defer && ++deferrals_ <= kMaxDeferrals) return true;
    deferrals_ = 0;
    if (!is_listed) return false;
    // Times are coarse, so a write just after this read may leave the stamp as it is.
    if (std::exchange(is_behind_, has_changed)) Read(path);
    return true;
  }

  const Finding& finding() const { return finding_; }

 private:
  void Read(const std::string& path) {
    absl::StatusOr<std::string> text =
        stamp_.is_special ? absl::InvalidArgumentError(path + " is not a regular file")
                          : ReadFile(path, path, kMaxTargetListBytes);
    if (!text.ok()) {
      finding_.errors = {MessageOf(text.status())};
      // The cause may pass with no change to the file.
      is_behind_ |= !absl::IsInvalidArgument(text.status());
      return;
    }
    absl::StatusOr<std::vector<TargetGroup>> groups = absl::EndsWithIgnoreCase(path, ".json")
                                                          ? ParseJsonTargets(*text, path)
                                                          : ParseYamlTargets(*text, path);
    if (groups.ok()) {
      finding_ = {ShareGroups(*std::move(groups), "__meta_filepath", path)};
    } else {
      finding_.errors = {MessageOf(groups.status())};
    }
  }

  FileStamp stamp_;
  bool is_behind_ = true;
  int deferrals_ = 0;
  Finding finding_;
};

class FileProvider : public Provider {
 public:
  explicit FileProvider(FileDiscovery config) : config_(std::move(config)) {}

  Finding Refresh() override {
    Finding finding;
    if (const absl::StatusOr<std::set<std::string>> paths = List(); paths.ok()) {
      LookAt(*paths);
    } else {
      finding.errors.push_back(MessageOf(paths.status()));
    }
    for (const auto& [path, file] : files_) finding.Add(file.finding());
    return finding;
  }

  Millis interval() const override {
    return std::min<Millis>(config_.refresh_interval, std::chrono::seconds(1));
  }
  bool is_remote() const override { return false; }

 private:
  absl::StatusOr<std::set<std::string>> List() const {
    std::set<std::string> paths;
    for (const std::string& pattern : config_.files) {
      GAPLESS_ASSIGN_OR_RETURN(const std::vector<std::string> matches, ListMatches(pattern));
      paths.insert(matches.begin(), matches.end());
      if (paths.size() > kMaxTargetFiles) {
        return absl::InvalidArgumentError(
            absl::StrCat(pattern, ": the limit is ", kMaxTargetFiles, " files"));
      }
    }
    return paths;
  }

  void LookAt(const std::set<std::string>& paths) {
    const Instant now = MonotonicNow();
    const bool may_defer = last_full_read_.has_value();
    const bool must_read = !last_full_read_ || std::chrono::floor<Millis>(now - *last_full_read_) >=
                                                   config_.refresh_interval;
    if (must_read) last_full_read_ = now;
    for (const std::string& path : paths) files_.try_emplace(path);
    for (auto file = files_.begin(); file != files_.end();) {
      const std::string& path = file->first;
      file = file->second.Look(path, paths.contains(path), may_defer, must_read)
                 ? std::next(file)
                 : files_.erase(file);
    }
  }

  const FileDiscovery config_;
  std::map<std::string, TargetFile> files_;
  std::optional<Instant> last_full_read_;
};

}  // namespace

std::unique_ptr<Provider> MakeFileProvider(FileDiscovery config) {
  return std::make_unique<FileProvider>(std::move(config));
}

}  // namespace gapless::child
