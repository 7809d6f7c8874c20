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

std::function<bool(std::string_view)> Permit::CheckFor(Right right) const {
  return [access = access_, proof = proof_, right, generation = uint64_t{0},
          only_child = absl::StatusOr<std::string>()](std::string_view child) mutable {
    const uint64_t present = access->generation();
    if (std::exchange(generation, present) != present) only_child = access->Authorize(proof, right);
    return only_child.ok() && (only_child->empty() || *only_child == child);
  };
}

}  // namespace gapless::access
