#pragma once

#include <cstddef>

#include "common/replication/protocol.h"
#include "common/replication/receive/apply_result.h"
#include "common/store/child_store.h"

// How seals pass from one store to another, be it a parent above or a sibling.
namespace gapless::replication {

// Adds about `bytes` of those that were stored after `since`.
absl::Status PutSeals(const store::ChildStore& child, Revision since, size_t bytes,
                      v1::Seals& message);
ApplyResult TakeSeals(store::ChildStore& child, const v1::Seals& message);

}  // namespace gapless::replication
