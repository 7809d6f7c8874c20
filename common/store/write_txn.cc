#include "common/store/write_txn.h"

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
      contents_->AddChild(contents_->UnusedChildId(),
                          {.name = std::string(name), .next_part_id = store_state().first_part_id});
  child.EditState();
  for (const std::string& subscriber : store_state().fleet_subscribers) {
    child.subscribers().Add(subscriber, /*is_presumed=*/true);
  }
  return child;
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

void WriteTxn::SetInventoriedShare(std::string share) {
  contents_->state.inventoried_share = std::move(share);
  StageIdentity(store_state(), contents_->commit.buffer);
}

void WriteTxn::SaveRetentionClock(std::string record, bool may_wait) {
  const bool has_waited = std::exchange(contents_->unsaved_clock, std::move(record)).has_value();
  if (has_waited || !may_wait) contents_->StageClock();
}

void WriteTxn::SetLinkState(const LinkState& link, bool is_edit) {
  contents_->state.link = link;
  if (is_edit) StageCounters(store_state(), contents_->commit.buffer);
}

absl::Status WriteTxn::Commit() {
  const bool unloads = writable().ok() && contents_->cache.awaits_commit();
  if (contents_->commit.empty() && !unloads) return absl::OkStatus();
  if (absl::Status status = writable().ok() ? contents_->Commit() : writable(); !status.ok()) {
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
  contents_->commit.buffer.CloseCursors();
  absl::Status status = contents_->tables.Discard(range);
  if (!status.ok()) Abandon(status);
  return status;
}

}  // namespace gapless::store
