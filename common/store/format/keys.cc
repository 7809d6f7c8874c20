#include "common/store/format/keys.h"

#include <limits>

#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

constexpr size_t kStateKeyBytes = 13;
constexpr size_t kBlockKeyBytes = 15;

int64_t BucketNumber(Time time) { return (time.time_since_epoch() - Millis(1)) / kBucketLength; }

}  // namespace

TimeRange BucketOf(Time time) {
  const Time after(BucketNumber(time) * kBucketLength);
  return {after, after + kBucketLength};
}

std::string StateKey::Encode() const {
  std::string key(1, Raw(kind));
  tables::AppendBigEndian(key, Raw(child), 4);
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
  return {tables::Table::kState, StateKey{kind, child, 0}.Encode(),
          StateKey{kind, child, std::numeric_limits<uint64_t>::max()}.Encode()};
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
