#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless::child {

// The paths that match a shell pattern, in order. As in Go, a star matches a leading dot too.
// A directory that is absent has none, but one that cannot be read is an error.
absl::StatusOr<std::vector<std::string>> ListMatches(const std::string& pattern);

}  // namespace gapless::child
