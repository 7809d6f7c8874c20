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
  if (contents_ != nullptr) {
    tables::WriteBuffer& buffer = contents_->commit.buffer;
    buffer.CloseCursors();
    if (const absl::Status damage = buffer.TakeDamage(); !damage.ok()) NoteReadFailure(damage);
    contents_->cache.Trim();
  }
  std::exchange(store_, nullptr)->mutex_.Unlock();
}

const ChildStore* ReadView::Find(std::string_view name) const {
  const auto it = children().find(name);
  return it == children().end() ? nullptr : &it->second;
}

absl::StatusOr<std::string> ReadView::ReadRetentionClock() const {
  const auto record = contents_->commit.buffer.Get(
      tables::Table::kState, StateKey{.kind = RecordKind::kRetentionClock}.Encode());
  return record.ok() ? absl::StatusOr<std::string>(record->value_or("")) : record.status();
}

void ReadView::NoteReadFailure(const absl::Status& cause) const {
  store_->mutex_.AssertHeld();
  store_->NoteReadFailure(cause);
}

Snapshot ReadView::Unlock() && {
  Snapshot snapshot(*store_, contents_->tables, contents_->unrecorded_holes);
  Release();
  return snapshot;
}

}  // namespace gapless::store
