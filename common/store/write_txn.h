#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/store/read_view.h"

namespace gapless::store {

// The only way to edit a store. It holds the store's lock. If it ends with edits that are not
// committed, the store reloads itself from the disk, which ends every pointer into it.
class WriteTxn : public ReadView {
 public:
  WriteTxn(WriteTxn&&) = default;
  WriteTxn& operator=(WriteTxn&&) = delete;
  ~WriteTxn();

  using ReadView::Find;
  ChildStore* Find(std::string_view name);
  ChildStore& FindOrAdd(std::string_view name);
  // Leaves no trace of a child. Nothing may point to it any more.
  void Remove(ChildStore& child) { contents_->RemoveChild(child); }

  // From now on, the data of each new child is kept for this subscriber too.
  void AddFleetSubscriber(const std::string& name);
  // Keeps nothing for these any more. Returns whether there were any.
  bool ForgetSubscribers(absl::FunctionRef<bool(std::string_view)> is_chosen);
  void SetInventoriedShare(std::string share);

  // The next commit saves it. It is no edit in itself, so it works on a store that is only read.
  void SetRetentionTime(Time time) { contents_->state.retention_time = time; }
  // Likewise, unless `is_edit`.
  void SetLinkState(const LinkState& link, bool is_edit);
  // Likewise if it `may_wait`, unless the last record is still waiting.
  void SaveRetentionClock(std::string record, bool may_wait);

  PartCache& cache() { return contents_->cache; }
  // For work on different children, which share nothing that an edit touches.
  const ParallelFor& parallel_for() const { return contents_->parallel_for; }

  // Syncs the edits so far, if there are any. It ends every pointer to a part or a chart. After an
  // error the transaction is of no more use.
  absl::Status Commit();
  // Gives up after `cause`. The store reloads itself when the transaction ends.
  void Abandon(const absl::Status& cause);

  // Tables::Discard, for a transaction without edits. It is abandoned after an error.
  absl::Status Discard(const tables::KeyRange& range);

  Snapshot Unlock() && = delete;

 private:
  friend class Store;

  explicit WriteTxn(ReadView view) : ReadView(std::move(view)) {}

  bool has_failed_ = false;
};

}  // namespace gapless::store
