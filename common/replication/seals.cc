#include "common/replication/seals.h"

#include "common/base/status.h"
#include "common/store/format/shared_records.h"

namespace gapless::replication {

absl::Status PutSeals(const store::ChildStore& child, Revision since, size_t bytes,
                      v1::Seals& message) {
  GAPLESS_ASSIGN_OR_RETURN(store::SealTable::News news, child.seals().StoredAfter(since, bytes));
  for (std::string& seal : news.seals) message.add_seals(std::move(seal));
  message.set_revision(Raw(news.until.value_or(child.state().seals_revision)));
  return absl::OkStatus();
}

ApplyResult TakeSeals(store::ChildStore& child, const v1::Seals& message) {
  for (const std::string& bytes : message.seals()) {
    const absl::StatusOr<Seal> seal = store::DecodeSeal(bytes);
    if (!seal.ok()) return ApplyResult::PeerFault(seal.status());
    GAPLESS_RETURN_IF_ERROR(child.PutSeal(*seal));
  }
  return {};
}

}  // namespace gapless::replication
