#include "common/access/permit.h"

#include "common/base/status.h"

namespace gapless::access {

absl::StatusOr<Permit> Permit::Request(const Access& access, Proof proof, Right right) {
  Permit permit(access, std::move(proof), right);
  permit.generation_ = access.generation();
  GAPLESS_ASSIGN_OR_RETURN(permit.only_child_, access.Authorize(permit.proof_, right));
  return permit;
}

absl::Status Permit::Review() {
  const uint64_t generation = access_->generation();
  if (generation == generation_) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const std::string child, access_->Authorize(proof_, right_));
  if (child != only_child_) return absl::PermissionDeniedError("its child= has changed");
  generation_ = generation;
  return absl::OkStatus();
}

}  // namespace gapless::access
