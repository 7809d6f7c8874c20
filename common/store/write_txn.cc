#include <algorithm>

#include "common/base/status.h"
#include "common/store/format/records.h"
#include "common/store/samples/seal.h"
#include "common/store/store.h"

namespace gapless {
namespace {

// What a commit seals for one child: enough to outpace its writes, and little enough to be brief.
constexpr size_t kSealedSamplesPerCommit = size_t{256} * 1024;
constexpr size_t kSealedPerAppended = 8;

absl::Status SealAlongside(ChildStore& child) {
  const size_t appended = std::exchange(child.log().fresh_samples, 0);
  if (appended == 0) return absl::OkStatus();
  if (SealIsDue(child)) BeginSealPass(child);
  return ContinueSealPass(child, std::max(kSealedSamplesPerCommit, kSealedPerAppended * appended));
}

}  // namespace

WriteTxn::~WriteTxn() {
  if (!lock_.owns_lock()) return;
  if (has_failed_ || has_edits()) {
    store_.ReloadAfterFailure();
  } else {
    store_state().buffer.CloseCursor();
  }
}

bool WriteTxn::has_edits() const {
  return !store_state().edited_children.empty() || !store_state().buffer.empty();
}

ChildStore* WriteTxn::Find(std::string_view name) const {
  const auto it = children().find(name);
  return it == children().end() ? nullptr : it->second.get();
}

ChildStore& WriteTxn::FindOrAdd(std::string_view name) {
  if (ChildStore* child = Find(name)) return *child;
  uint32_t next_id = 0;
  for (const auto& [other, child] : children()) next_id = std::max(next_id, Raw(child->id()) + 1);
  auto& child = store_.contents_->children[std::string(name)] = std::make_unique<ChildStore>(
      store_state(), ChildId{next_id},
      ChildState{.name = std::string(name), .next_part_id = store_state().first_part_id});
  ChildState& state = child->EditState();
  for (const std::string& subscriber : store_state().fleet_subscribers)
    state.subscribers[subscriber].is_presumed = true;
  return *child;
}

void WriteTxn::Remove(ChildStore& child) {
  StoreState& store_state = this->store_state();
  child.Clear();
  std::erase(store_state.edited_children, &child);
  store_state.first_part_id = std::max(store_state.first_part_id, child.state().next_part_id);
  for (const RecordKind kind : {RecordKind::kChild, RecordKind::kProgress}) {
    store_state.buffer.Delete(Table::kState, StateKey{kind, child.id()}.Encode());
  }
  store_state.buffer.Delete(Table::kBlocks, NameBackupKey(child.id()));
  store_.contents_->name_backups.erase(child.id());
  store_.contents_->children.erase(children().find(child.name()));
}

void WriteTxn::Abandon(const absl::Status& cause) {
  has_failed_ = true;
  store_.NoteFailure(cause);
}

void WriteTxn::NoteReadFailure(const absl::Status& cause) {
  store_.NoteFailure(cause);
  store_.Changed();
}

absl::Status WriteTxn::Commit() {
  if (!has_edits()) return absl::OkStatus();
  absl::Status status = Write();
  if (status.ok()) {
    ++store_.commits_;
    store_.Changed();
  } else {
    Abandon(status);
  }
  return status;
}

absl::Status WriteTxn::Discard(const KeyRange& range) {
  GAPLESS_RETURN_IF_ERROR(writable());
  store_state().buffer.CloseCursor();
  absl::Status status = store_.contents_->tables->Discard(range);
  if (!status.ok()) Abandon(status);
  return status;
}

absl::Status WriteTxn::Write() {
  GAPLESS_RETURN_IF_ERROR(writable());
  StoreState& store_state = this->store_state();
  for (ChildStore* child : std::exchange(store_state.edited_children, {})) {
    GAPLESS_RETURN_IF_ERROR(SealAlongside(*child));
    child->Save();
    StageNameBackup(*child);
  }
  StageCounters(store_state);
  store_.written_bytes_ +=
      store_state.buffer.put_bytes() -
      std::exchange(store_.contents_->counted_bytes, store_state.buffer.put_bytes());
  return store_state.buffer.Commit();
}

void WriteTxn::StageNameBackup(const ChildStore& child) {
  const bool is_replica = child.state().upstream.has_value();
  const auto [written, is_first] =
      store_.contents_->name_backups.try_emplace(child.id(), is_replica);
  if (!is_first && std::exchange(written->second, is_replica) == is_replica) return;
  WriteBuffer& buffer = store_state().buffer;
  const std::string key = NameBackupKey(child.id());
  const std::string value = EncodeNameBackup({child.name(), is_replica});
  // It lies at the far end of the table. In one file with an expiry at the near end, it would have
  // the whole table rewritten, for which a full volume has no room.
  if (is_first && buffer.Get(Table::kBlocks, key).value_or(std::nullopt) == value) return;
  buffer.Put(Table::kBlocks, key, value);
}

}  // namespace gapless
