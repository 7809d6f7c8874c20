#pragma once

#include "absl/status/status.h"
#include "common/query/read_memory.h"
#include "common/store/store.h"
#include "common/transport/apis.h"

namespace gapless::admin {

absl::Status QuerySamples(store::Store& store, query::ReadMemory& memory,
                          const v1::QueryRequest& request, v1::QueryResponse& response);

}  // namespace gapless::admin
