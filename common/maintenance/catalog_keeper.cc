#include "common/maintenance/catalog_keeper.h"

#include <utility>

#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/process/memory.h"

namespace gapless::maintenance {
namespace {

constexpr Millis kReviewInterval = std::chrono::minutes(1);
constexpr size_t kReviewedPerStep = 8192;
// Each query looks at them all, which takes about a millisecond.
constexpr size_t kMaxUnindexedParts = 4096;
// Indexing holds the store, so a short burst of new parts is let through first.
constexpr Millis kIndexingDelay = std::chrono::seconds(3);
// Some milliseconds, for which live rows wait.
constexpr size_t kIndexedPerStep = 64;
constexpr uint64_t kUnloadedPerReturn = 4096;

}  // namespace

absl::Status CatalogKeeper::Tick(Instant now) {
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
    transaction.cache().Age();
    if (!is_reviewing_ && now >= next_review_) {
      transaction.cache().BeginReview(transaction.store_state().revision);
      is_reviewing_ = true;
      reviewed_child_.clear();
      next_review_ = now + kReviewInterval;
    }
  }
  if (store_.stats().unindexed_parts <= kMaxUnindexedParts) index_from_ = now + kIndexingDelay;
  may_index_ = now >= index_from_;
  for (const auto job : {&CatalogKeeper::Review, &CatalogKeeper::Unload, &CatalogKeeper::Index}) {
    // Unloading also seals, and is much the slowest.
    const size_t limit = job == &CatalogKeeper::Unload ? kMaxStepsPerTick / 8 : kMaxStepsPerTick;
    bool has_more = true;
    for (size_t steps = 0; has_more && steps < limit; ++steps) {
      GAPLESS_ASSIGN_OR_RETURN(has_more, (this->*job)());
    }
  }
  // While parts come and go, the allocator will need their pages again.
  const uint64_t before = std::exchange(unloaded_, store_.stats().unloaded_parts);
  if (unloaded_ == before && unloaded_ - unloaded_at_return_ >= kUnloadedPerReturn) {
    unloaded_at_return_ = unloaded_;
    process::ReturnFreedMemory();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CatalogKeeper::Review() {
  if (!is_reviewing_) return false;
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  size_t reviewed = 0;
  for (auto it = transaction.children().lower_bound(reviewed_child_);
       it != transaction.children().end(); ++it) {
    if (std::exchange(reviewed_child_, it->first) != it->first) reviewed_part_ = {};
    store::ChildStore& child = *transaction.Find(it->first);
    const store::PartSet& loaded = child.catalog().loaded();
    for (auto id = loaded.First(reviewed_part_); id; id = loaded.First(store::After(*id))) {
      reviewed_part_ = *id;
      if (++reviewed > kReviewedPerStep) return true;
      transaction.cache().Review(child, *child.catalog().FindLoaded(*id));
    }
  }
  return is_reviewing_ = false;
}

absl::StatusOr<bool> CatalogKeeper::Unload() {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  return transaction.cache().awaits_commit();
}

absl::StatusOr<bool> CatalogKeeper::Index() {
  if (!may_index_ || store_.stats().unindexed_parts <= kMaxUnindexedParts) return false;
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  size_t indexed = 0;
  auto it = transaction.children().lower_bound(indexed_child_);
  while (it != transaction.children().end() && indexed < kIndexedPerStep) {
    const store::PartSet& unindexed = it->second.catalog().unindexed();
    const size_t before = unindexed.size();
    if (!unindexed.empty())
      transaction.Find(it->first)->Index(*unindexed.begin(), kIndexedPerStep - indexed);
    indexed += before - unindexed.size();
    if (unindexed.empty()) ++it;
  }
  indexed_child_ = it == transaction.children().end() ? "" : it->first;
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  return true;
}

}  // namespace gapless::maintenance
