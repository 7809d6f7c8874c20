#include "common/store/repair/holes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/store/repair/repairer.h"

namespace gapless::store {
namespace {

struct Hit {
  ChildStore* child = nullptr;
  Part* part = nullptr;
  IntactBlocks intact;
};

// The entries among which those of a child's blocks in `hole` lie.
tables::KeyRange EntriesAround(const tables::KeyRange& hole, ChildId child) {
  const auto key_of = [](std::string key) {
    key.resize(BlockKey().Encode().size());
    return BlockKey::Decode(key).value();
  };
  const BlockKey first = key_of(hole.begin);
  const BlockKey last = key_of(hole.end);
  const std::string bucket = BlockKey::BucketStart(child, std::max(first.last, kAllTime.first()));
  if (!hole.begin.starts_with(bucket) || !hole.end.starts_with(bucket)) {
    return StateKey::All(RecordKind::kBlockEntry, child);
  }
  return {tables::Table::kState, BlockEntryKey::EndingIn(child, first.part, kAllTime).begin,
          BlockEntryKey::EndingIn(child, last.part, kAllTime).end};
}

absl::StatusOr<PartSet> PartsIn(tables::Reader& reader, const tables::Damage& damage,
                                ChildId child) {
  PartSet parts;
  for (const tables::KeyRange& hole : damage.holes) {
    if (!hole.Overlaps(BlockKey::All(child))) continue;
    const auto visit = [&](std::string_view key, std::string_view value) {
      const absl::StatusOr<BlockEntry> entry = DecodeBlockEntry(key, value);
      if (!entry.ok()) return true;  // The read that meets it finds the damage.
      const PartId part = BlockEntryKey::Decode(key).value().part;
      if (hole.Contains(BlockKey::Of(child, part, entry->range()).Encode())) parts.Add(part);
      return true;
    };
    GAPLESS_RETURN_IF_ERROR(reader.Scan(EntriesAround(hole, child), visit));
  }
  return parts;
}

// A key in a hole may be back from its deletion.
absl::Status DropStrays(tables::WriteBuffer& buffer, tables::Damage damage) {
  for (tables::KeyRange rest : std::vector(damage.holes)) {
    rest.end = std::min(rest.end, BlockKey::All(kNameBackups).begin);
    while (true) {
      GAPLESS_ASSIGN_OR_RETURN(const auto entry, buffer.First(rest));
      if (!entry) break;
      rest.begin = entry->key + '\0';
      if (const auto key = BlockKey::Decode(entry->key)) {
        GAPLESS_RETURN_IF_ERROR(DropIfStray(buffer, *key, entry->value, damage));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Hit>> Survey(Contents& contents, const tables::Damage& damage,
                                        tables::WriteBuffer& buffer) {
  std::vector<Hit> hits;
  for (auto& [name, child] : contents.children) {
    GAPLESS_ASSIGN_OR_RETURN(const PartSet ids, PartsIn(buffer, damage, child.id()));
    for (const PartId id : ids) {
      GAPLESS_ASSIGN_OR_RETURN(Part * part, child.catalog().Find(id));
      if (part == nullptr) continue;
      GAPLESS_ASSIGN_OR_RETURN(IntactBlocks intact,
                               CheckInHoles(buffer, child.id(), *part, damage.holes));
      if (!intact.missing.empty()) hits.push_back({&child, part, std::move(intact)});
    }
  }
  GAPLESS_RETURN_IF_ERROR(DropStrays(buffer, damage));
  return hits;
}

}  // namespace

absl::Status RepairHoles(Contents& contents) {
  const bool may_write = contents.write_fault.ok();
  tables::Tables& tables = contents.tables;
  tables::Damage damage;
  absl::Status status;
  // A trial may meet the bad blocks of another file.
  do {
    damage.holes = tables.SkipBadBlocks();
    if (damage.holes.empty()) return absl::OkStatus();
    tables::WriteBuffer trial(tables);
    status = Survey(contents, damage, trial).status();
  } while (absl::IsDataLoss(status) && tables.Diagnose(status) == tables::Diagnosis::kBadBlocks);
  GAPLESS_RETURN_IF_ERROR(status);

  tables::WriteBuffer scratch(tables);
  tables::WriteBuffer& buffer = may_write ? contents.commit.buffer : scratch;
  if (!may_write) contents.unrecorded_holes = damage.holes;
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Hit> hits, Survey(contents, damage, buffer));
  TimeRange lost;
  for (const auto& [child, part, intact] : hits) {
    Repairer repairer(*child, damage, may_write);
    repairer.RecordLostBlocks(*part, intact);
    lost = lost.Hull(repairer.lost());
    child->Post(Event::kReplan);
    if (!part->binding()) repairer.Recall();
    GAPLESS_RETURN_IF_ERROR(repairer.WantFromOtherParts());
  }
  contents.repairs = StageRepair(buffer, "an unreadable block was set aside", damage, lost);
  return absl::OkStatus();
}

}  // namespace gapless::store
