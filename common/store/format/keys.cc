#include "common/store/format/keys.h"

#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

constexpr size_t kStateKeyBytes = 13;
constexpr size_t kBlockKeyBytes = 15;
constexpr size_t kEntryKeyBytes = 15;
constexpr int kTimeBytes = 6;

int64_t BucketNumber(Time time) { return (time.time_since_epoch() - Millis(1)) / kBucketLength; }

}  // namespace

TimeRange BucketOf(Time time) {
  const Time after(BucketNumber(time) * kBucketLength);
  return {after, after + kBucketLength};
}

std::string KeyPrefix(RecordKind kind, ChildId child) {
  std::string key(1, Raw(kind));
  tables::AppendBigEndian(key, Raw(child), 4);
  return key;
}

std::string StateKey::Encode() const {
  std::string key = KeyPrefix(kind, child);
  tables::AppendBigEndian(key, number, 8);
  return key;
}

std::optional<StateKey> StateKey::Decode(std::string_view key) {
  if (key.size() != kStateKeyBytes) return std::nullopt;
  const auto kind = static_cast<RecordKind>(tables::ConsumeBigEndian(key, 1));
  const auto child = static_cast<ChildId>(tables::ConsumeBigEndian(key, 4));
  return StateKey{kind, child, tables::ConsumeBigEndian(key, 8)};
}

tables::KeyRange StateKey::All(RecordKind kind, ChildId child) {
  return {tables::Table::kState, KeyPrefix(kind, child), KeyPrefix(kind, ChildId{Raw(child) + 1})};
}

tables::KeyRange StateKey::All(RecordKind kind) {
  return {tables::Table::kState, std::string(1, Raw(kind)),
          std::string(1, static_cast<char>(Raw(kind) + 1))};
}

std::string BlockEntryKey::Encode() const {
  std::string key = KeyPrefix(RecordKind::kBlockEntry, child);
  tables::AppendBigEndian(key, Raw(part), 4);
  tables::AppendBigEndian(key, ToUnixMillis(last), kTimeBytes);
  return key;
}

std::optional<BlockEntryKey> BlockEntryKey::Decode(std::string_view key) {
  if (key.size() != kEntryKeyBytes) return std::nullopt;
  key.remove_prefix(1);
  const auto child = static_cast<ChildId>(tables::ConsumeBigEndian(key, 4));
  const auto part = static_cast<PartId>(tables::ConsumeBigEndian(key, 4));
  return BlockEntryKey{child, part, Time(Millis(tables::ConsumeBigEndian(key, kTimeBytes)))};
}

tables::KeyRange BlockEntryKey::EndingIn(ChildId child, PartId part, TimeRange range) {
  const auto key_after = [&](Time time) {
    return BlockEntryKey{child, part, std::clamp(time, kAllTime.after, kAllTime.before) + Millis(1)}
        .Encode();
  };
  return {tables::Table::kState, key_after(range.after), key_after(range.before)};
}

std::string BlockKey::BucketStart(ChildId child, Time time) {
  std::string key;
  tables::AppendBigEndian(key, Raw(child), 4);
  tables::AppendBigEndian(key, BucketNumber(time), 4);
  return key;
}

std::string BlockKey::ChildEnd(ChildId child) {
  return BucketStart(child, kAllTime.before + kBucketLength);
}

tables::KeyRange BlockKey::All(ChildId child) {
  return {tables::Table::kBlocks, BucketStart(child, kAllTime.first()), ChildEnd(child)};
}

std::string BlockKey::Encode() const {
  std::string key = BucketStart(child, last);
  tables::AppendBigEndian(key, Raw(part), 4);
  tables::AppendBigEndian(key, (last - BucketOf(last).after).count(), 3);
  return key;
}

std::optional<BlockKey> BlockKey::Decode(std::string_view key) {
  if (key.size() != kBlockKeyBytes) return std::nullopt;
  const auto child = static_cast<ChildId>(tables::ConsumeBigEndian(key, 4));
  const Time bucket_after(static_cast<int64_t>(tables::ConsumeBigEndian(key, 4)) * kBucketLength);
  const auto part = static_cast<PartId>(tables::ConsumeBigEndian(key, 4));
  return BlockKey{child, part, bucket_after + Millis(tables::ConsumeBigEndian(key, 3))};
}

std::string NameBackupKey(ChildId child) {
  return BlockKey{kNameBackups, PartId{Raw(child)}, kAllTime.first()}.Encode();
}

}  // namespace gapless::store
