#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/model/sample.h"

// Codes the values, but not the times or the count, of 1 to kMaxBlockRows points.
namespace gapless::codec {

std::string EncodeValues(std::span<const Point> points);

// Any bytes are the values of any number of points, so a block is validated without this work.
void DecodeValues(std::string_view bytes, std::span<Point> points);

// Whether the bytes promise that no value is a stale marker. Not all that could, do.
bool AreFreeOfStaleMarkers(std::string_view bytes);

}  // namespace gapless::codec
