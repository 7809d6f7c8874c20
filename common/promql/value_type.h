#pragma once

#include <cstdint>

namespace gapless::promql {

// A vector has one sample for each series, and a matrix a range of them.
enum class ValueType : uint8_t { kScalar, kString, kVector, kMatrix };

}  // namespace gapless::promql
