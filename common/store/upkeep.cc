#include "common/store/upkeep.h"

#include <algorithm>

#include "common/model/status.h"
#include "common/store/seal.h"

namespace gapless {
namespace {

// It takes some milliseconds.
constexpr size_t kSealedSamplesPerStep = size_t{256} * 1024;

}  // namespace

absl::Status EditSource(Store& store, std::string_view child,
                        absl::FunctionRef<absl::Status(Source&)> edit) {
  GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  Source* source = transaction.Find(child);
  if (source == nullptr) return absl::NotFoundError("the child is gone from the store");
  absl::Status status = edit(*source);
  if (status.ok()) return transaction.Commit();
  transaction.Abandon(status);
  return status;
}

absl::StatusOr<bool> SealStep(Store& store, std::string_view child) {
  bool has_ended = false;
  GAPLESS_RETURN_IF_ERROR(EditSource(store, child, [&](Source& source) {
    BeginSealPass(source);
    absl::Status status = ContinueSealPass(source, kSealedSamplesPerStep);
    has_ended = !source.log().pass;
    return status;
  }));
  return has_ended;
}

absl::StatusOr<Eviction> EvictStep(Source& source, Time until, GapReason reason,
                                   const Eviction& last) {
  return Evict(source, until, reason, {}, last.resume);
}

absl::StatusOr<std::optional<BlockKey>> FirstBlock(Source& source) {
  GAPLESS_ASSIGN_OR_RETURN(const auto entry,
                           source.journal().staging.SeekBlock(BlockKey::All(source.id()).begin));
  const auto key = entry ? BlockKey::Decode(entry->key) : std::nullopt;
  return key && key->source == source.id() ? key : std::nullopt;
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
