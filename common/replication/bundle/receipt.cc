#include "common/replication/bundle/receipt.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/bundle/framing.h"
#include "common/replication/receive/child_receiver.h"
#include "common/replication/send/resume.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

absl::StatusOr<v1::Receipt> ReadReceipt(std::string_view file) {
  RecordReader reader("receipt");
  reader.Feed(file);
  GAPLESS_ASSIGN_OR_RETURN(const std::optional<v1::BundleRecord> record, reader.Next());
  if (record && !record->has_receipt()) {
    return absl::InvalidArgumentError("this is a bundle: a parent takes it, and gives the receipt");
  }
  GAPLESS_RETURN_IF_ERROR(reader.Next().status());
  GAPLESS_RETURN_IF_ERROR(reader.Finish());
  const v1::Receipt& receipt = record.value().receipt();
  if (!(receipt.completion() >= 0 && receipt.completion() <= 1)) {
    return absl::InvalidArgumentError("the receipt's completion is not between 0 and 1");
  }
  return receipt;
}

}  // namespace

std::string WriteReceipt(const store::ChildStore& copy) {
  v1::BundleRecord record;
  v1::Receipt& receipt = *record.mutable_receipt();
  receipt.set_parent(copy.store_state().name);
  receipt.set_child(copy.name());
  *receipt.mutable_progress() = SubscriptionOf(copy, /*announce_all=*/false);
  receipt.set_completion(CompletionOf(copy));
  receipt.set_complete_until(ToUnixMillis(CompleteUntil(copy)));
  return RecordWriter().Write(record);
}

absl::StatusOr<std::string> TakeReceipt(store::Store& store, std::string_view file) {
  GAPLESS_ASSIGN_OR_RETURN(const v1::Receipt receipt, ReadReceipt(file));
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  const store::StoreState& state = transaction.store_state();
  store::ChildStore* child = transaction.Find(state.name);
  if (child == nullptr || receipt.child() != state.name) {
    return absl::InvalidArgumentError(absl::StrCat("the receipt is for ", Quoted(receipt.child()),
                                                   ", and this is ", Quoted(state.name)));
  }
  if (!child->state().subscribers.contains(receipt.parent())) {
    return absl::InvalidArgumentError(
        absl::StrCat("the receipt is from ", Quoted(receipt.parent()),
                     ", for which no bundle was made here: give that name as `parent`"));
  }
  const v1::Subscribe& progress = receipt.progress();
  GAPLESS_ASSIGN_OR_RETURN(const v1::Resume resume,
                           ResumeFor(progress, state.store_id, state.runs, state.revision));
  if (resume.has_shared_revision() || progress.announce_all() ||
      progress.complete_revision() > progress.seen_revision()) {
    child->subscribers().Add(receipt.parent());
  } else {
    child->subscribers().NoteReport(receipt.parent(), Revision{progress.complete_revision()},
                                    ClampedTime(receipt.complete_until()), receipt.completion());
    child->EditState();
  }
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  return receipt.parent();
}

}  // namespace gapless::replication
