#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "common/rocks/database.h"
#include "common/rocks/rocks_options.h"
#include "common/tables/tables.h"

namespace gapless::rocks {

// Told of a write that failed, and of the sequence number that the tables had before it.
using WriteFailureListener = std::function<void(const absl::Status&, uint64_t last_sequence)>;

// Fails with DataLoss if a commit that was confirmed is missing.
absl::StatusOr<std::unique_ptr<tables::Tables>> OpenRocksTables(const std::filesystem::path& path,
                                                                const RocksOptions& options,
                                                                Database::Mode mode,
                                                                WriteFailureListener listener = {});

}  // namespace gapless::rocks
