#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/rocks/rocks_options.h"
#include "common/tables/tables.h"

namespace gapless::rocks {

// Reads only the file's footer and index.
absl::Status CheckTableFile(const std::filesystem::path& file, const RocksOptions& options);

using TakeEntry = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;

// Passes each entry that can be read of one of RocksDB's table files to `take`, and returns the
// parts of `keys`, the file's range, that cannot. It sees no deletions.
absl::StatusOr<std::vector<tables::KeyRange>> ReadTableFile(const std::filesystem::path& file,
                                                            const tables::KeyRange& keys,
                                                            const RocksOptions& options,
                                                            TakeEntry take);

}  // namespace gapless::rocks
