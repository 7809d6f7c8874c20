#include "common/store/contents.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/store/format/records.h"

namespace gapless::store {

ChildId Contents::UnusedChildId() const {
  uint32_t next = 0;
  for (const auto& [name, child] : children) next = std::max(next, Raw(child.id()) + 1);
  return ChildId{next};
}

ChildStore& Contents::AddChild(ChildId id, const ChildState& child) {
  return children.try_emplace(child.name, *this, id, child).first->second;
}

void Contents::RemoveChild(ChildStore& child) {
  child.Clear();
  Measure(child);
  std::erase(commit.edited_children, &child);
  std::erase(commit.cleared_children, child.id());
  state.first_part_id = std::max(state.first_part_id, child.state().next_part_id);
  for (const RecordKind kind : {RecordKind::kChild, RecordKind::kProgress}) {
    commit.buffer.Delete(tables::Table::kState, StateKey{kind, child.id()}.Encode());
  }
  commit.buffer.Delete(tables::Table::kBlocks, NameBackupKey(child.id()));
  child_sizes_.erase(child.id());
  name_backups_.erase(child.id());
  cache.Forget(child);
  children.erase(children.find(child.name()));
}

void Contents::Measure(const ChildStore& child) {
  const Catalog& catalog = child.catalog();
  const Sizes now{catalog.chart_count(), catalog.series_count(), catalog.unindexed().size(),
                  child.head().bytes()};
  const Sizes old = std::exchange(child_sizes_[child.id()], now);
  for (size_t Sizes::* size :
       {&Sizes::charts, &Sizes::series, &Sizes::unindexed_parts, &Sizes::head_bytes}) {
    sizes.*size += now.*size - old.*size;
  }
}

absl::Status Contents::Commit() {
  cache.Trim();
  GAPLESS_RETURN_IF_ERROR(cache.Prepare());
  const std::vector<ChildStore*> edited = std::exchange(commit.edited_children, {});
  std::vector<absl::Status> saved(edited.size());
  parallel_for(edited.size(), [&](size_t i) {
    saved[i] = edited[i]->SealAlongside();
    if (saved[i].ok()) saved[i] = edited[i]->Save();
  });
  for (size_t i = 0; i < edited.size(); ++i) {
    GAPLESS_RETURN_IF_ERROR(saved[i]);
    StageNameBackup(*edited[i]);
    Measure(*edited[i]);
  }
  StageCounters(state, commit.buffer);
  StageClock();
  GAPLESS_RETURN_IF_ERROR(commit.buffer.Commit());
  cache.Trim();
  return absl::OkStatus();
}

void Contents::StageClock() {
  if (auto record = std::exchange(unsaved_clock, std::nullopt)) {
    commit.buffer.Put(tables::Table::kState, StateKey{.kind = RecordKind::kRetentionClock}.Encode(),
                      *std::move(record));
  }
}

void Contents::StageNameBackup(const ChildStore& child) {
  const bool is_replica = child.state().upstream.has_value();
  const auto [written, is_first] = name_backups_.try_emplace(child.id(), is_replica);
  if (!is_first && std::exchange(written->second, is_replica) == is_replica) return;
  tables::WriteBuffer& buffer = commit.buffer;
  const std::string key = NameBackupKey(child.id());
  const std::string value = EncodeNameBackup({child.name(), is_replica});
  // The key lies at the far end of the block table. Flushed into one file with an expiry at the
  // near end, it would have the whole table rewritten, for which a full volume has no room.
  if (is_first && tables.Get(tables::Table::kBlocks, key).value_or(std::nullopt) == value) return;
  buffer.Put(tables::Table::kBlocks, key, value);
}

}  // namespace gapless::store
