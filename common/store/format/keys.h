#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.h"
#include "common/model/ids.h"
#include "common/tables/tables.h"

// The keys of both tables, as docs/storage-format.md gives them.
namespace gapless::store {

// Names a child within one store.
enum class ChildId : uint32_t {};

// No block crosses the edge of a bucket, and a child's blocks are ordered by bucket first. So the
// oldest data is one range of keys.
inline constexpr Millis kBucketLength = std::chrono::hours(2);

TimeRange BucketOf(Time time);

// The letters 'a' and 'b' are the tables' own (ReservedKeys).
enum class RecordKind : char {
  kCounters = 'c',
  kPartDefinition = 'd',
  kPartState = 'e',
  kIdentity = 'i',
  kRetentionClock = 'k',
  kLog = 'l',
  kProgress = 'p',
  kRepairs = 'r',
  kChild = 's',
};

struct StateKey {
  RecordKind kind{};
  ChildId child{};
  uint64_t number = 0;  // A part id, or the revision of a log record.

  std::string Encode() const;
  static std::optional<StateKey> Decode(std::string_view key);

  static tables::KeyRange All(RecordKind kind, ChildId child = {});
};

struct BlockKey {
  ChildId child{};
  PartId part{};
  Time last;  // The time of the block's last sample, which also gives its bucket.

  std::string Encode() const;
  static std::optional<BlockKey> Decode(std::string_view key);

  // Sorts before every block of `child` in the bucket of `time`, and after all earlier ones.
  static std::string BucketStart(ChildId child, Time time);
  // Sorts after every block of `child`.
  static std::string ChildEnd(ChildId child);
  static tables::KeyRange All(ChildId child);
};

// A second copy of each child's name lies among the blocks, under an id that no child has. Without
// it, damage to one small record would leave all of a child's data nameless.
inline constexpr ChildId kNameBackups{0xffffffff};
std::string NameBackupKey(ChildId child);

}  // namespace gapless::store
