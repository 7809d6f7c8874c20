#include "common/store/write_txn.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/store/format/records.h"
#include "common/store/store.h"

namespace gapless::store {

WriteTxn::~WriteTxn() {
  if (store_ == nullptr || (!has_failed_ && contents_->commit.empty())) return;
  store_->mutex_.AssertHeld();
  contents_ = nullptr;
  store_->ReloadAfterFailure();
}

ChildStore* WriteTxn::Find(std::string_view name) {
  const auto it = contents_->children.find(name);
  return it == contents_->children.end() ? nullptr : &it->second;
}

ChildStore& WriteTxn::FindOrAdd(std::string_view name) {
  if (ChildStore* child = Find(name)) return *child;
  ChildStore& child =
      contents_->AddChild(UnusedChildId(children()),
                          {.name = std::string(name), .next_part_id = store_state().first_part_id});
  child.EditState();
  for (const std::string& subscriber : store_state().fleet_subscribers) {
    child.subscribers().Add(subscriber, /*is_presumed=*/true);
  }
  return child;
}

void WriteTxn::Remove(ChildStore& child) {
  PendingCommit& commit = contents_->commit;
  child.Clear();
  std::erase(commit.edited_children, child.name());
  std::erase(commit.cleared_children, child.id());
  contents_->state.first_part_id =
      std::max(store_state().first_part_id, child.state().next_part_id);
  for (const RecordKind kind : {RecordKind::kChild, RecordKind::kProgress}) {
    commit.buffer.Delete(tables::Table::kState, StateKey{kind, child.id()}.Encode());
  }
  commit.buffer.Delete(tables::Table::kBlocks, NameBackupKey(child.id()));
  contents_->name_backups.erase(child.id());
  contents_->children.erase(contents_->children.find(child.name()));
}

void WriteTxn::AddFleetSubscriber(const std::string& name) {
  std::set<std::string>& subscribers = contents_->state.fleet_subscribers;
  if (subscribers.size() < kMaxSubscribers && subscribers.insert(name).second) {
    StageIdentity(store_state(), contents_->commit.buffer);
  }
}

bool WriteTxn::ForgetSubscribers(absl::FunctionRef<bool(std::string_view)> is_chosen) {
  bool found = std::erase_if(contents_->state.fleet_subscribers, is_chosen) > 0;
  if (found) StageIdentity(store_state(), contents_->commit.buffer);
  for (auto& [name, child] : contents_->children) found |= child.subscribers().RemoveIf(is_chosen);
  return found;
}

void WriteTxn::SaveRetentionClock(std::string record) {
  contents_->commit.buffer.Put(tables::Table::kState,
                               StateKey{.kind = RecordKind::kRetentionClock}.Encode(),
                               std::move(record));
}

absl::Status WriteTxn::Commit() {
  PendingCommit& commit = contents_->commit;
  if (commit.empty()) return absl::OkStatus();
  if (absl::Status status = Sync(); !status.ok()) {
    Abandon(status);
    return status;
  }
  store_->mutex_.AssertHeld();
  store_->NoteCommit();
  return absl::OkStatus();
}

void WriteTxn::Abandon(const absl::Status& cause) {
  has_failed_ = true;
  store_->mutex_.AssertHeld();
  store_->NoteFailure(cause);
}

absl::Status WriteTxn::Discard(const tables::KeyRange& range) {
  GAPLESS_RETURN_IF_ERROR(writable());
  contents_->commit.buffer.CloseCursor();
  absl::Status status = contents_->tables.Discard(range);
  if (!status.ok()) Abandon(status);
  return status;
}

absl::Status WriteTxn::Sync() {
  GAPLESS_RETURN_IF_ERROR(writable());
  PendingCommit& commit = contents_->commit;
  for (const std::string& name : std::exchange(commit.edited_children, {})) {
    ChildStore& child = *Find(name);
    GAPLESS_RETURN_IF_ERROR(child.SealAlongside());
    child.Save();
    StageNameBackup(child);
  }
  StageCounters(store_state(), commit.buffer);
  return commit.buffer.Commit();
}

void WriteTxn::StageNameBackup(const ChildStore& child) {
  const bool is_replica = child.state().upstream.has_value();
  const auto [written, is_first] = contents_->name_backups.try_emplace(child.id(), is_replica);
  if (!is_first && std::exchange(written->second, is_replica) == is_replica) return;
  tables::WriteBuffer& buffer = contents_->commit.buffer;
  const std::string key = NameBackupKey(child.id());
  const std::string value = EncodeNameBackup({child.name(), is_replica});
  // The key lies at the far end of the block table. Flushed into one file with an expiry at the
  // near end, it would have the whole table rewritten, for which a full volume has no room.
  if (is_first && buffer.Get(tables::Table::kBlocks, key).value_or(std::nullopt) == value) return;
  buffer.Put(tables::Table::kBlocks, key, value);
}

}  // namespace gapless::store
