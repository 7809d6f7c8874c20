#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/access/watched_files.h"
#include "common/base/mutex.h"

namespace gapless::child::netdata {

// The API keys of a --netdata-key-file. Only their hashes are kept.
class KeySet {
 public:
  // Takes the good lines. A key is revoked by deleting it, and a mistake elsewhere in the file must
  // not undo that.
  static KeySet Parse(std::string_view text);

  // The time that this takes does not depend on how much of a key is right.
  bool Contains(std::string_view key) const;
  // Names the first bad line, and never repeats it.
  const absl::Status& fault() const { return fault_; }

 private:
  std::vector<std::array<uint8_t, 32>> digests_;
  absl::Status fault_;
};

// Holds the keys in force, by the rules of the token file. Safe from any thread.
class KeyFile {
 public:
  // Loads the file. Without it no key is in force, and fault() says why.
  explicit KeyFile(std::string path);

  // As in access::Access.
  void Poll();
  void LoadNow();

  bool Contains(std::string_view key) const;
  // Rises whenever the keys may have changed.
  uint64_t generation() const;
  absl::Status fault() const;

 private:
  void Load(void (access::WatchedFiles::*load)());

  Mutex load_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  access::WatchedFiles file_ ABSL_GUARDED_BY(load_mutex_);

  mutable Mutex mutex_;
  KeySet keys_ ABSL_GUARDED_BY(mutex_);
  uint64_t generation_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
};

// What a start would say of the file.
absl::Status CheckKeyFile(const std::string& path);

}  // namespace gapless::child::netdata
