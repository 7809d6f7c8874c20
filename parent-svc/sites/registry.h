#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/access/site_key.h"
#include "common/base/mutex.h"
#include "gapless/v1/site_note.pb.h"

namespace gapless::sites {

// Revoked keys count too, since they are kept for ever.
inline constexpr size_t kMaxKeys = 65536;

// Every key that was ever enrolled at this parent or at a sibling. Safe from any thread.
class Registry final : public access::SiteKeys {
 public:
  struct Options {
    std::filesystem::path file;
    std::function<Time()> clock;
    // Called after a key has been revoked, by whichever parent.
    std::function<void()> on_revocation = [] {};
  };

  static absl::StatusOr<std::shared_ptr<Registry>> Open(Options options);

  std::optional<Holder> Recognize(const std::string& hash) override;

  // Both have saved their change when they succeed, and return the site's key. A failed Enroll has
  // enrolled nothing. A revocation holds even if it could not be saved.
  absl::StatusOr<v1::SiteKey> Enroll(const std::string& child, const std::string& hash,
                                     bool replace);
  absl::StatusOr<v1::SiteKey> Revoke(const std::string& child);

  // Takes what a sibling knows. The keys must be valid.
  void Merge(const google::protobuf::RepeatedPtrField<v1::SiteKey>& keys);
  // Writes what has changed since the last call that succeeded.
  absl::Status Save();
  absl::Status CopyTo(const std::filesystem::path& file) const;

  // Changes are numbered from 1, starting with the keys that Open has found.
  uint64_t last_change() const;
  // Without `run`, and with a bounded number of keys.
  v1::SiteNote::Changes ChangesAfter(uint64_t after) const;

  // Gives each site from the name `first` on, as the one of its keys that tells its state, until
  // `visit` returns false.
  void VisitSites(const std::string& first,
                  absl::FunctionRef<bool(const v1::SiteKey&)> visit) const;
  // The last failure to save, or else why keys may be missing.
  absl::Status fault() const;

 private:
  struct Entry {
    v1::SiteKey key;
    uint64_t change = 0;
  };

  explicit Registry(Options options) : options_(std::move(options)) {}

  // Returns whether it has revoked the key.
  bool MergeKey(const v1::SiteKey& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Add(size_t slot, v1::SiteKey key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteChange(size_t slot) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  size_t FreeSlot() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Of the site's keys, the one that tells its state. Null if it has none.
  const v1::SiteKey* FindSite(const std::string& child) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RevokeKeysOf(const std::string& child, std::optional<size_t> but)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status SaveChanges() ABSL_EXCLUSIVE_LOCKS_REQUIRED(edit_mutex_);
  int64_t NowMillis() const;

  const Options options_;
  // Held across writes to the disk, for which a site that connects must not wait.
  Mutex edit_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);

  mutable Mutex mutex_;
  std::map<size_t, Entry> slots_ ABSL_GUARDED_BY(mutex_);
  std::set<size_t> empty_slots_ ABSL_GUARDED_BY(mutex_);  // Those before the last of `slots_`.
  absl::flat_hash_map<std::string, size_t> by_hash_ ABSL_GUARDED_BY(mutex_);
  std::multimap<std::string, size_t> by_child_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, size_t> by_change_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_change_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t saved_change_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status save_fault_ ABSL_GUARDED_BY(mutex_);
  std::set<size_t> damaged_slots_ ABSL_GUARDED_BY(mutex_);
  bool has_overflowed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gapless::sites
