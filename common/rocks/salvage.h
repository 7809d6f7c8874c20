#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "common/rocks/rocks_options.h"

namespace gapless::rocks {

// Disk::Salvage for the tables at `path`. It builds new tables beside them, so it needs as much
// free space as they take. The old ones become an archive. It leaves tables alone in which RocksDB
// finds nothing wrong.
absl::Status SalvageTables(const std::filesystem::path& path, const RocksOptions& options,
                           bool has_originals);

// Completes or undoes a salvage that a crash cut short.
absl::Status SettleSalvage(const std::filesystem::path& path);

}  // namespace gapless::rocks
