#include "common/maintenance/steps.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/store/samples/seal.h"

namespace gapless {
namespace {

// It takes some milliseconds.
constexpr size_t kSealedSamplesPerStep = size_t{256} * 1024;

}  // namespace

absl::Status EditChild(Store& store, std::string_view child,
                       absl::FunctionRef<absl::Status(ChildStore&)> edit) {
  GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  ChildStore* child_store = transaction.Find(child);
  if (child_store == nullptr) return absl::NotFoundError("the child is gone from the store");
  absl::Status status = edit(*child_store);
  if (status.ok()) return transaction.Commit();
  transaction.Abandon(status);
  return status;
}

absl::StatusOr<bool> SealStep(Store& store, std::string_view child) {
  bool has_ended = false;
  GAPLESS_RETURN_IF_ERROR(EditChild(store, child, [&](ChildStore& child_store) {
    BeginSealPass(child_store);
    absl::Status status = ContinueSealPass(child_store, kSealedSamplesPerStep);
    has_ended = !child_store.log().pass;
    return status;
  }));
  return has_ended;
}

absl::StatusOr<Eviction> EvictStep(ChildStore& child, Time until, GapReason reason,
                                   const Eviction& last) {
  return Evict(child, until, reason, {}, last.resume);
}

absl::StatusOr<std::optional<BlockKey>> FirstBlock(ChildStore& child) {
  GAPLESS_ASSIGN_OR_RETURN(const auto entry,
                           child.store_state().buffer.SeekBlock(BlockKey::All(child.id()).begin));
  const auto key = entry ? BlockKey::Decode(entry->key) : std::nullopt;
  return key && key->child == child.id() ? key : std::nullopt;
}

KeyRange Hull(const KeyRange& a, const KeyRange& b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  return {a.table, std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

absl::Status Reclaim(Store& store, const KeyRange& range) {
  return store.Reclaim(range.table, range.begin, range.end);
}

}  // namespace gapless
