#include "child-svc/collection/series_record.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>
#include <string>

#include "common/base/file_descriptor.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/synced_file.h"
#include "common/model/ids.h"

namespace gapless::child {
namespace {

constexpr uint64_t kRemovedBit = 1;
// The file may grow by this many entries more before it is rewritten, so that a small set is not
// rewritten often.
constexpr size_t kSpareEntries = 4096;
// Room for twice the keys of 64 million series.
constexpr uint64_t kMaxRecordBytes = uint64_t{1} << 30;

template <typename Entry>
std::string_view BytesOf(const std::vector<Entry>& entries) {
  return {reinterpret_cast<const char*>(entries.data()), std::span(entries).size_bytes()};
}

}  // namespace

SeriesRecord::Key SeriesRecord::KeyOf(std::string_view child, const Labels& chart,
                                      const Labels& dimension) {
  uint64_t hash = 0;
  for (const std::string_view part :
       std::initializer_list<std::string_view>{child, chart.packed(), dimension.packed()}) {
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  }
  return Key{hash & ~kRemovedBit};
}

absl::Status SeriesRecord::Load() {
  const absl::StatusOr<std::string> bytes = ReadFile(file_, file_, kMaxRecordBytes);
  if (!bytes.ok()) return absl::IsNotFound(bytes.status()) ? absl::OkStatus() : bytes.status();
  saved_entries_ = bytes->size() / sizeof(uint64_t);
  is_appendable_ = bytes->size() % sizeof(uint64_t) == 0;
  for (size_t i = 0; i < saved_entries_; ++i) {
    uint64_t entry = 0;
    std::memcpy(&entry, bytes->data() + i * sizeof(entry), sizeof(entry));
    if ((entry & kRemovedBit) == 0) {
      keys_.insert(Key{entry});
    } else {
      keys_.erase(Key{entry & ~kRemovedBit});
    }
  }
  return absl::OkStatus();
}

void SeriesRecord::Add(Key key) {
  if (keys_.insert(key).second) {
    changes_.push_back(Raw(key));
  } else {
    ++repeats_[key];
  }
}

void SeriesRecord::Remove(Key key) {
  if (const auto it = repeats_.find(key); it != repeats_.end()) {
    if (--it->second == 0) repeats_.erase(it);
    return;
  }
  GAPLESS_CHECK(keys_.erase(key) == 1);
  changes_.push_back(Raw(key) | kRemovedBit);
}

absl::Status SeriesRecord::Save() {
  if (changes_.empty() && !has_failed_) return absl::OkStatus();
  saved_entries_ += changes_.size();
  const bool appends = is_appendable_ && saved_entries_ <= 2 * keys_.size() + kSpareEntries;
  if (!appends) saved_entries_ = keys_.size();
  absl::Status saved = appends ? AppendChanges() : Rewrite();
  changes_ = std::vector<uint64_t>();
  is_appendable_ = saved.ok();
  has_failed_ = !saved.ok();
  return saved;
}

absl::Status SeriesRecord::AppendChanges() const {
  const bool adds =
      std::ranges::any_of(changes_, [](uint64_t entry) { return (entry & kRemovedBit) == 0; });
  const std::string_view bytes = BytesOf(changes_);
  const FileDescriptor output(::open(file_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (output.valid()) errno = ENOSPC;  // A short write sets no error of its own.
  if (output.valid() && ::write(output.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
      (!adds || ::fdatasync(output.get()) == 0)) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, "cannot append");
}

absl::Status SeriesRecord::Rewrite() const {
  return ReplaceSynced(file_, file_.string() + ".tmp", BytesOf(keys()));
}

}  // namespace gapless::child
