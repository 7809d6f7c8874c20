#include "parent-svc/sites/registry.h"

#include <algorithm>
#include <tuple>

#include "common/base/files.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "parent-svc/sites/key_file.h"

namespace gapless::sites {
namespace {

// With the longest names, they still fit a message of the protocol.
constexpr int kMaxKeysInNote = 1000;

// 0 stands for never.
int64_t EarlierOf(int64_t a, int64_t b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

absl::Status TooManyKeys() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the limit is ", kMaxKeys, " site keys, with those that are revoked"));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Registry>> Registry::Open(Options options) {
  std::string bytes;
  if (const std::string path = options.file; Exists(path)) {
    GAPLESS_ASSIGN_OR_RETURN(bytes, ReadFile(path, Quoted(path), kMaxKeys * kSlotBytes));
  }
  std::shared_ptr<Registry> registry(new Registry(std::move(options)));
  const MutexLock lock(registry->mutex_);
  for (auto& [slot, key] : DecodeSlots(bytes)) {
    if (!key) {
      registry->damaged_slots_.insert(slot);
    } else if (registry->by_hash_.contains(key->hash())) {
      registry->MergeKey(*key);
    } else {
      registry->Add(slot, *std::move(key));
    }
  }
  registry->saved_change_ = registry->last_change_;
  return registry;
}

// A clock that stands at 1970 must still tell an event from never.
int64_t Registry::NowMillis() const { return std::max<int64_t>(ToUnixMillis(options_.clock()), 1); }

size_t Registry::FreeSlot() const {
  return empty_slots_.empty() ? slots_.size() : *empty_slots_.begin();
}

void Registry::Add(size_t slot, v1::SiteKey key) {
  for (size_t skipped = slots_.size() + empty_slots_.size(); skipped < slot; ++skipped) {
    empty_slots_.insert(skipped);
  }
  empty_slots_.erase(slot);
  damaged_slots_.erase(slot);
  by_hash_[key.hash()] = slot;
  by_child_.emplace(key.child(), slot);
  slots_[slot].key = std::move(key);
  NoteChange(slot);
}

void Registry::NoteChange(size_t slot) {
  by_change_.erase(std::exchange(slots_.at(slot).change, ++last_change_));
  by_change_[last_change_] = slot;
}

std::optional<Registry::Holder> Registry::Recognize(const std::string& hash) {
  const MutexLock lock(mutex_);
  const auto found = by_hash_.find(hash);
  if (found == by_hash_.end()) return std::nullopt;
  v1::SiteKey& key = slots_.at(found->second).key;
  if (key.revoked() != 0) return Holder{key.child(), FromUnixMillis(key.revoked())};
  if (key.joined() == 0) {
    key.set_joined(NowMillis());
    NoteChange(found->second);
  }
  return Holder{key.child()};
}

// A site has two keys in force only if two siblings enrolled it while they were apart.
const v1::SiteKey* Registry::FindSite(const std::string& child) const {
  const auto rank = [](const v1::SiteKey& key) {
    const bool holds = key.revoked() == 0;
    return std::tuple(holds, holds && key.joined() != 0, key.enrolled(), key.hash());
  };
  const v1::SiteKey* best = nullptr;
  for (auto [it, end] = by_child_.equal_range(child); it != end; ++it) {
    const v1::SiteKey& key = slots_.at(it->second).key;
    if (best == nullptr || rank(*best) < rank(key)) best = &key;
  }
  return best;
}

absl::StatusOr<v1::SiteKey> Registry::Enroll(const std::string& child, const std::string& hash,
                                             bool replace) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(child));
  const MutexLock editing(edit_mutex_);
  size_t slot = 0;
  {
    const MutexLock lock(mutex_);
    if (const auto known = by_hash_.find(hash); known != by_hash_.end()) {
      const v1::SiteKey& key = slots_.at(known->second).key;
      // A call that is repeated, because its answer was lost, succeeds again.
      if (key.child() == child && key.revoked() == 0) return key;
      return absl::AlreadyExistsError("this key has been enrolled before: make a new one");
    }
    const v1::SiteKey* site = FindSite(child);
    // Under a mistyped name, the key that was to go would stay in force.
    if (replace && site == nullptr) {
      return absl::NotFoundError(absl::StrCat("no site ", Quoted(child),
                                              " is enrolled, so --replace has no key to revoke"));
    }
    if (site != nullptr && site->revoked() == 0 && !replace) {
      return absl::AlreadyExistsError(absl::StrCat(
          "the site ", Quoted(child),
          " is enrolled already; --replace gives it a new key, and revokes the present one"));
    }
    slot = FreeSlot();
  }
  if (slot >= kMaxKeys) return TooManyKeys();
  v1::SiteKey key;
  key.set_hash(hash);
  key.set_child(child);
  key.set_enrolled(NowMillis());
  GAPLESS_RETURN_IF_ERROR(WriteSlots(options_.file, {{slot, key}}));
  {
    const MutexLock lock(mutex_);
    const bool was_saved = saved_change_ == last_change_;
    Add(slot, key);
    if (was_saved) saved_change_ = last_change_;
  }
  RevokeKeysOf(child, /*but=*/slot);
  // The new key is saved, so its holder must be told. A failure here shows as the fault.
  SaveChanges().IgnoreError();
  return key;
}

absl::StatusOr<v1::SiteKey> Registry::Revoke(const std::string& child) {
  const MutexLock editing(edit_mutex_);
  RevokeKeysOf(child, /*but=*/std::nullopt);
  const absl::Status saved = SaveChanges();
  const MutexLock lock(mutex_);
  const v1::SiteKey* const site = FindSite(child);
  if (site == nullptr) {
    return absl::NotFoundError(
        absl::StrCat("no site ", Quoted(child),
                     " is enrolled; a credential of --token-file ends with its line"));
  }
  if (saved.ok()) return *site;
  return absl::UnavailableError(
      absl::StrCat("the revocation holds for now, but a restart may undo it: ", saved.message()));
}

void Registry::RevokeKeysOf(const std::string& child, std::optional<size_t> but) {
  bool has_revoked = false;
  {
    const MutexLock lock(mutex_);
    for (auto [it, end] = by_child_.equal_range(child); it != end; ++it) {
      v1::SiteKey& key = slots_.at(it->second).key;
      if (it->second == but || key.revoked() != 0) continue;
      key.set_revoked(NowMillis());
      NoteChange(it->second);
      has_revoked = true;
    }
  }
  if (has_revoked) options_.on_revocation();
}

bool Registry::MergeKey(const v1::SiteKey& key) {
  const auto known = by_hash_.find(key.hash());
  if (known == by_hash_.end()) {
    has_overflowed_ = FreeSlot() >= kMaxKeys;
    if (has_overflowed_) return false;
    v1::SiteKey added = key;
    added.DiscardUnknownFields();
    Add(FreeSlot(), std::move(added));
    return key.revoked() != 0;
  }
  v1::SiteKey& own = slots_.at(known->second).key;
  const v1::SiteKey before = own;
  own.set_enrolled(EarlierOf(own.enrolled(), key.enrolled()));
  own.set_joined(EarlierOf(own.joined(), key.joined()));
  own.set_revoked(EarlierOf(own.revoked(), key.revoked()));
  if (own.child() != key.child() && own.revoked() == 0) {
    // Two siblings gave one key two names. It cannot prove both, so it proves neither.
    own.set_revoked(std::max(before.enrolled(), key.enrolled()));
  }
  if (own.SerializeAsString() != before.SerializeAsString()) NoteChange(known->second);
  return before.revoked() == 0 && own.revoked() != 0;
}

void Registry::Merge(const google::protobuf::RepeatedPtrField<v1::SiteKey>& keys) {
  bool has_revoked = false;
  {
    const MutexLock editing(edit_mutex_);  // Enroll may have chosen the free slot.
    const MutexLock lock(mutex_);
    for (const v1::SiteKey& key : keys) has_revoked |= MergeKey(key);
  }
  if (has_revoked) options_.on_revocation();
}

absl::Status Registry::Save() {
  const MutexLock editing(edit_mutex_);
  return SaveChanges();
}

absl::Status Registry::SaveChanges() {
  std::map<size_t, v1::SiteKey> changed;
  uint64_t until = 0;
  {
    const MutexLock lock(mutex_);
    until = last_change_;
    for (auto it = by_change_.upper_bound(saved_change_); it != by_change_.end(); ++it) {
      changed[it->second] = slots_.at(it->second).key;
    }
  }
  if (changed.empty()) return absl::OkStatus();
  absl::Status status = WriteSlots(options_.file, changed);
  const MutexLock lock(mutex_);
  if (status.ok()) saved_change_ = until;
  save_fault_ = status;
  return status;
}

absl::Status Registry::CopyTo(const std::filesystem::path& file) const {
  std::map<size_t, v1::SiteKey> keys;
  {
    const MutexLock lock(mutex_);
    for (const auto& [slot, entry] : slots_) keys[keys.size()] = entry.key;
  }
  return keys.empty() ? absl::OkStatus() : WriteSlots(file, keys);
}

uint64_t Registry::last_change() const {
  const MutexLock lock(mutex_);
  return last_change_;
}

v1::SiteNote::Changes Registry::ChangesAfter(uint64_t after) const {
  v1::SiteNote::Changes changes;
  changes.set_after(after);
  changes.set_until(after);
  const MutexLock lock(mutex_);
  for (auto it = by_change_.upper_bound(after);
       it != by_change_.end() && changes.keys_size() < kMaxKeysInNote; ++it) {
    changes.set_until(it->first);
    *changes.add_keys() = slots_.at(it->second).key;
  }
  return changes;
}

void Registry::VisitSites(const std::string& first,
                          absl::FunctionRef<bool(const v1::SiteKey&)> visit) const {
  const MutexLock lock(mutex_);
  auto it = by_child_.lower_bound(first);
  while (it != by_child_.end() && visit(*FindSite(it->first)))
    it = by_child_.upper_bound(it->first);
}

absl::Status Registry::fault() const {
  const MutexLock lock(mutex_);
  if (!save_fault_.ok()) return save_fault_;
  if (has_overflowed_) return TooManyKeys();
  if (damaged_slots_.empty()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      damaged_slots_.size(), " keys in ", Quoted(options_.file.string()),
      " are damaged; enrol again each site that is denied, unless a sibling brings its key back"));
}

}  // namespace gapless::sites
