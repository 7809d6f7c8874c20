#include "common/store/samples/seal_table.h"

#include <algorithm>
#include <map>

#include "common/base/status.h"
#include "common/store/format/shared_records.h"
#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

// A value is the revision, and then the seal.
constexpr size_t kRevisionBytes = 8;

absl::StatusOr<Seal> SealOf(std::string_view value, bool wants_tally = true) {
  return DecodeSeal(value.substr(std::min(kRevisionBytes, value.size())), wants_tally);
}

}  // namespace

std::string SealTable::KeyOf(Time time, StoreId origin) const {
  std::string key = KeyPrefix(RecordKind::kSeal, child_);
  tables::AppendBigEndian(key, (time - Time()) / kSealPeriod, 4);
  tables::AppendBigEndian(key, Raw(origin), 8);
  return key;
}

absl::StatusOr<std::vector<Seal>> SealTable::Read(TimeRange range, size_t limit,
                                                  bool wants_tallies) const {
  std::vector<Seal> seals;
  if (range.empty()) return seals;
  const auto take = [&](std::string_view /*key*/, std::string_view value) {
    if (absl::StatusOr<Seal> seal = SealOf(value, wants_tallies); seal.ok()) {
      seals.push_back(*std::move(seal));
    }
    return seals.size() < limit;
  };
  GAPLESS_RETURN_IF_ERROR(buffer_.Scan(
      {tables::Table::kState, KeyOf(range.first(), {}), KeyOf(range.before + kSealPeriod, {})},
      take));
  return seals;
}

absl::StatusOr<SealTable::News> SealTable::StoredAfter(Revision since, size_t bytes) const {
  std::map<Revision, std::string> earliest;
  size_t used = 0;
  Revision left_out{UINT64_MAX};
  const auto take = [&](std::string_view /*key*/, std::string_view value) {
    if (value.size() < kRevisionBytes) return true;
    const Revision revision{tables::ConsumeBigEndian(value, kRevisionBytes)};
    if (revision <= since || revision >= left_out || !DecodeSeal(value).ok()) return true;
    used += (earliest[revision] = value).size();
    while (used > bytes && earliest.size() > 1) {
      const auto last = earliest.extract(std::prev(earliest.end()));
      used -= last.mapped().size();
      left_out = last.key();
    }
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(buffer_.Scan(StateKey::All(RecordKind::kSeal, child_), take));
  News news;
  if (Raw(left_out) != UINT64_MAX) news.until = earliest.rbegin()->first;
  for (auto& [revision, seal] : earliest) news.seals.push_back(std::move(seal));
  return news;
}

absl::StatusOr<std::optional<Seal>> SealTable::Find(Time time, StoreId origin) const {
  GAPLESS_ASSIGN_OR_RETURN(const auto value,
                           buffer_.Get(tables::Table::kState, KeyOf(time, origin)));
  absl::StatusOr<Seal> seal = SealOf(value.value_or(""));
  if (!seal.ok()) return std::nullopt;
  return *std::move(seal);
}

void SealTable::Put(const Seal& seal, Revision revision) {
  std::string value;
  tables::AppendBigEndian(value, Raw(revision), kRevisionBytes);
  buffer_.Put(tables::Table::kState, KeyOf(seal.span.before, seal.origin),
              value + EncodeSeal(seal));
}

void SealTable::RemoveUntil(Time time) {
  buffer_.DeleteRange(
      {tables::Table::kState, KeyPrefix(RecordKind::kSeal, child_), KeyOf(time + Millis(1), {})});
}

}  // namespace gapless::store
