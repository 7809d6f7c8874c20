#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.h"

namespace gapless {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

// Reads "0", or whole numbers with units from the largest down: y, w, d, h, m, s, ms.
std::optional<Millis> ParseDuration(std::string_view text);
std::string FormatDuration(Millis duration);

// Reads a number of bytes, such as "4096", "512MiB", "1.5GB" or Kubernetes's "10Gi".
std::optional<uint64_t> ParseSize(std::string_view text);
// Exact, in the largest unit that divides the size.
std::string FormatSize(uint64_t bytes);

}  // namespace gapless
