#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/store/contents.h"
#include "common/store/snapshot.h"

namespace gapless::store {

// A constant view of a store. It holds the store's lock, so it is for brief looks at what is in
// memory. Walk many parts with a PartCursor, and read samples from a Snapshot.
class ReadView {
 public:
  ReadView(ReadView&& other) noexcept;
  ReadView& operator=(ReadView&&) = delete;
  ~ReadView();

  const StoreState& store_state() const { return contents_->state; }
  const ChildStores& children() const { return contents_->children; }
  const Sizes& sizes() const { return contents_->sizes; }
  const ChildStore* Find(std::string_view name) const;
  // Nothing may be edited while it is an error.
  const absl::Status& writable() const { return contents_->write_fault; }

  // Roughly what `keys` take on the disk, with deleted ones that are not reclaimed yet.
  uint64_t EstimateBytes(const tables::KeyRange& keys) const {
    return contents_->tables.EstimateBytes(keys);
  }
  // What WriteTxn::SaveRetentionClock was last given, or nothing.
  absl::StatusOr<std::string> ReadRetentionClock() const;
  // Tells the store of a read that failed, in case it met damage.
  void NoteReadFailure(const absl::Status& cause) const;

  // Lets go of the lock, which ends every pointer into the store.
  Snapshot Unlock() &&;

 private:
  friend class Store;
  friend class WriteTxn;

  // Takes over the store's lock.
  ReadView(Store& store, Contents& contents) : store_(&store), contents_(&contents) {}

  void Release();

  Store* store_;  // Null without the lock.
  Contents* contents_;
};

}  // namespace gapless::store
