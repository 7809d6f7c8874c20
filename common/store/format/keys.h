#pragma once

#include <algorithm>
#include <array>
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

// A child's blocks are ordered first by the bucket in which they start. So the oldest data is one
// range of keys, and lies in files of its own.
inline constexpr Millis kBucketLength = std::chrono::hours(2);

TimeRange BucketOf(Time time);

// The letters 'a' and 'b' are the tables' own (ReservedKeys).
enum class RecordKind : char {
  kCounters = 'c',
  kPartDefinition = 'd',
  kPartState = 'e',
  kSeal = 'g',
  kIdentity = 'i',
  kRetentionClock = 'k',
  kLog = 'l',
  kRebuild = 'm',
  kProgress = 'p',
  kRepairs = 'r',
  kChild = 's',
  // The derived records, which a rebuild can make anew.
  kBlockEntry = 't',
  kTotals = 'u',
  kPage = 'v',
  kLabel = tables::kFirstFilteredLetter,
  kName = 'y',
  kRemoteId = 'z',
};

inline constexpr std::array kDerivedKinds{RecordKind::kBlockEntry, RecordKind::kTotals,
                                          RecordKind::kPage,       RecordKind::kLabel,
                                          RecordKind::kName,       RecordKind::kRemoteId};

// What each key of a child's records of one kind starts with.
std::string KeyPrefix(RecordKind kind, ChildId child);

struct StateKey {
  RecordKind kind{};
  ChildId child{};
  uint64_t number = 0;  // A part's id, a page's number, or a log record's revision.

  std::string Encode() const;
  static std::optional<StateKey> Decode(std::string_view key);

  static tables::KeyRange All(RecordKind kind, ChildId child);
  static tables::KeyRange All(RecordKind kind);
};

// Of a block's entry in the block index.
struct BlockEntryKey {
  ChildId child{};
  PartId part{};
  Time last;  // The time of the block's last sample.

  std::string Encode() const;
  static std::optional<BlockEntryKey> Decode(std::string_view key);

  // Of the part's blocks that end in `range`.
  static tables::KeyRange EndingIn(ChildId child, PartId part, TimeRange range);
};

struct BlockKey {
  ChildId child{};
  PartId part{};
  // The time of the block's last sample, or the end of its first sample's bucket if that is
  // earlier. The blocks of a part never overlap, so no two have the same.
  Time last;

  static BlockKey Of(ChildId child, PartId part, TimeRange range) {
    return {child, part, std::min(range.before, BucketOf(range.first()).before)};
  }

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
