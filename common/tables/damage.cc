#include "common/tables/damage.h"

#include <cstdint>

#include "gapless/store/v1/records.pb.h"

namespace gapless::tables {

std::string EncodeDamage(const Damage& damage) {
  store::v1::Damage record;
  for (const KeyRange& range : damage.holes) {
    store::v1::Hole& hole = *record.add_holes();
    hole.set_table(static_cast<uint32_t>(range.table));
    hole.set_begin(range.begin);
    hole.set_end(range.end);
  }
  record.set_lost_last_commits(damage.lost_last_commits);
  record.set_last_write(ToUnixMillis(damage.last_write));
  return record.SerializeAsString();
}

absl::Status DecodeDamage(std::string_view bytes, Damage& damage) {
  store::v1::Damage record;
  if (!record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::DataLossError("a record of damage is malformed");
  }
  for (const store::v1::Hole& hole : record.holes()) {
    damage.holes.push_back({static_cast<Table>(hole.table()), hole.begin(), hole.end()});
  }
  damage.lost_last_commits |= record.lost_last_commits();
  damage.last_write = std::max(damage.last_write, FromUnixMillis(record.last_write()));
  return absl::OkStatus();
}

}  // namespace gapless::tables
