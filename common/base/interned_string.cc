#include "common/base/interned_string.h"

#include <algorithm>
#include <array>
#include <limits>
#include <new>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "common/base/mutex.h"
#include "common/base/status.h"

namespace gapless {

// A share of all strings. There are many, so that threads seldom wait for each other, and so that
// no table is large when it grows.
class InternedString::Shard {
 public:
  // Bytes with their hash, which chooses the shard and then the place in it.
  struct Key {
    explicit Key(std::string_view key_bytes)
        : bytes(key_bytes), hash(absl::Hash<std::string_view>()(key_bytes)) {}

    std::string_view bytes;
    size_t hash;
  };

  static constexpr int kBits = 6;
  using All = std::array<Shard, size_t{1} << kBits>;

  // They are never destroyed, since a string in a static variable may outlive any other.
  static All& all() {
    static All& shards = *new All();
    return shards;
  }
  // The tables use the hash's low bits.
  static Shard& Of(const Key& key) {
    return all()[key.hash >> (std::numeric_limits<size_t>::digits - kBits)];
  }

  size_t size() {
    const MutexLock lock(mutex_);
    return entries_.size();
  }

  Entry* Acquire(const Key& key) {
    const MutexLock lock(mutex_);
    Entry* const entry =
        *entries_.lazy_emplace(key, [&](const auto& put) { put(NewEntry(key.bytes)); });
    entry->references.fetch_add(1, std::memory_order_relaxed);
    return entry;
  }

  // A count falls to 0 only here, under the lock. So Acquire never finds an entry that is going.
  void Release(const Key& key, Entry* entry) {
    const MutexLock lock(mutex_);
    if (entry->references.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
    entries_.erase(key);
    ::operator delete(entry);
    // A burst must not leave its table behind.
    constexpr size_t kSpareSlots = 256;
    if (entries_.capacity() > 8 * entries_.size() + kSpareSlots) entries_.rehash(0);
  }

 private:
  struct ByBytes {
    using is_transparent = void;

    static std::string_view Of(const Key& key) { return key.bytes; }
    static std::string_view Of(const Entry* entry) { return entry->view(); }

    size_t operator()(const Key& key) const { return key.hash; }
    size_t operator()(const Entry* entry) const { return Key(entry->view()).hash; }
    bool operator()(const auto& a, const auto& b) const { return Of(a) == Of(b); }
  };

  static Entry* NewEntry(std::string_view bytes) {
    GAPLESS_CHECK(bytes.size() <= std::numeric_limits<uint32_t>::max());
    auto* const entry = new (::operator new(sizeof(Entry) + bytes.size()))
        Entry{.references = 0, .size = static_cast<uint32_t>(bytes.size())};
    std::ranges::copy(bytes, reinterpret_cast<char*>(entry + 1));
    return entry;
  }

  Mutex mutex_;
  absl::flat_hash_set<Entry*, ByBytes, ByBytes> entries_ ABSL_GUARDED_BY(mutex_);
};

InternedString::InternedString(std::string_view bytes) {
  if (bytes.empty()) return;
  const Shard::Key key(bytes);
  entry_ = Shard::Of(key).Acquire(key);
}

void InternedString::Release(Entry* entry) noexcept {
  for (uint32_t count = entry->references.load(std::memory_order_relaxed); count > 1;) {
    if (entry->references.compare_exchange_weak(count, count - 1, std::memory_order_release,
                                                std::memory_order_relaxed)) {
      return;
    }
  }
  const Shard::Key key(entry->view());
  Shard::Of(key).Release(key, entry);
}

size_t InternedString::CountAll() {
  size_t count = 0;
  for (Shard& shard : Shard::all()) count += shard.size();
  return count;
}

}  // namespace gapless
