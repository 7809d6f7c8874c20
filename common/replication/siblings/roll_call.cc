#include "common/replication/siblings/roll_call.h"

#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace gapless::replication {

absl::Status RollCall::Take(const Addresses& addresses, NamesByAddress answering,
                            store::Store& store) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  const std::string share = config_.has_siblings ? absl::StrCat(config_.shard.ToString(),
                                                                " copies ", config_.shard.copies)
                                                 : "";
  const store::StoreState& saved = transaction.store_state();
  if (saved.is_read_only || saved.inventoried_share == share) {
    state_ = State::kOver;
    return absl::OkStatus();
  }
  if (config_.has_siblings) state_ = State::kOpen;
  GAPLESS_RETURN_IF_ERROR(transaction.writable());

  answering.merge(answered_);
  answered_.clear();
  for (const std::string& address : addresses.value_or(std::vector<std::string>()))
    answered_.insert(answering.extract(address));
  const bool has_all = !config_.has_siblings || (addresses && HaveAllAnswered(*addresses));
  // A mark of another share must not count if that share returns.
  if (std::string mark = has_all ? share : ""; mark != saved.inventoried_share) {
    transaction.SetInventoriedShare(std::move(mark));
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  if (has_all) state_ = State::kOver;
  return absl::OkStatus();
}

bool RollCall::HaveAllAnswered(const std::vector<std::string>& addresses) const {
  std::set<std::string_view> names;
  for (const auto& [address, name] : answered_) names.insert(name);
  return answered_.size() == addresses.size() && names.size() >= config_.least_siblings;
}

}  // namespace gapless::replication
