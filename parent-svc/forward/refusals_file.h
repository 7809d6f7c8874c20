#pragma once

#include <filesystem>

#include "common/store/store.h"
#include "parent-svc/forward/receiver_ledger.h"

namespace gapless::forward {

// Before the ledger, a receiver's directory had a file with a count of its refusals and the latest
// 100 spans. This carries both over, so the spans are tried again. A missing file has none.
absl::Status ImportRefusals(const std::filesystem::path& file, store::Store& store,
                            ReceiverLedger& ledger);

}  // namespace gapless::forward
