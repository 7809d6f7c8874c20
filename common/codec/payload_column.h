#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "common/model/sample.h"

// Codes the values, but not the times or the count, of points that have payloads or are stale.
namespace gapless::codec {

std::string EncodePayloads(std::span<const Point> points, const Payloads& payloads);

// Sets the values of the column's points, and takes their payloads' sizes from `bytes_left`. False
// unless `bytes` hold valid payloads of that kind, and of no more than that size.
bool DecodePayloads(std::string_view bytes, ValueKind kind, Column& column, size_t& bytes_left);

}  // namespace gapless::codec
