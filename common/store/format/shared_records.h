#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/deletion.h"
#include "common/model/seal.h"

// The records that travel between stores as they are stored. Decoding is safe on any bytes, and
// fails with DataLoss.
namespace gapless::store {

std::string EncodeDeletions(const std::vector<Deletion>& deletions);
absl::StatusOr<std::vector<Deletion>> DecodeDeletions(std::string_view bytes);

std::string EncodeSeal(const Seal& seal);
absl::StatusOr<Seal> DecodeSeal(std::string_view bytes, bool wants_tally = true);

}  // namespace gapless::store
