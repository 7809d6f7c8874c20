#include "common/store/read_view.h"

#include <string>
#include <utility>

#include "common/store/store.h"

namespace gapless::store {

ReadView::ReadView(ReadView&& other) noexcept
    : store_(std::exchange(other.store_, nullptr)), contents_(other.contents_) {}

ReadView::~ReadView() { Release(); }

void ReadView::Release() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (store_ == nullptr) return;
  if (contents_ != nullptr) contents_->commit.buffer.CloseCursor();
  std::exchange(store_, nullptr)->mutex_.Unlock();
}

const ChildStore* ReadView::Find(std::string_view name) const {
  const auto it = children().find(name);
  return it == children().end() ? nullptr : &it->second;
}

absl::StatusOr<std::string> ReadView::ReadRetentionClock() const {
  const auto record = contents_->commit.buffer.Get(
      tables::Table::kState, StateKey{.kind = RecordKind::kRetentionClock}.Encode());
  if (record.ok()) return record->value_or("");
  NoteReadFailure(record.status());
  return record.status();
}

void ReadView::NoteReadFailure(const absl::Status& cause) const {
  store_->mutex_.AssertHeld();
  store_->NoteReadFailure(cause);
}

Snapshot ReadView::Unlock() && {
  Snapshot snapshot(*store_, contents_->tables);
  Release();
  return snapshot;
}

}  // namespace gapless::store
