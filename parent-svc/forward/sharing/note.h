#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "gapless/v1/forward_note.pb.h"

namespace gapless::forward {

inline constexpr size_t kMaxReceipts = 256;

// The result is within every limit, and each of its spans is valid.
absl::StatusOr<v1::ForwardNote> ParseNote(std::string_view bytes);

// For a span of such a note.
inline TimeRange RangeOf(const v1::Span& span) {
  return {FromUnixMillis(span.after()), FromUnixMillis(span.before())};
}

}  // namespace gapless::forward
