#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "common/model/sample.h"

namespace gapless::query {

// As many as Prometheus itself puts in one.
inline constexpr size_t kXorChunkSamples = 120;

// Prometheus's XOR chunk of 1 to 65,535 points, which are in order of time.
std::string EncodeXorChunk(std::span<const Point> points);

}  // namespace gapless::query
