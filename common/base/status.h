#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define GAPLESS_RETURN_IF_ERROR(expression)                     \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

#define GAPLESS_CONCAT_(a, b) a##b
#define GAPLESS_CONCAT(a, b) GAPLESS_CONCAT_(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GAPLESS_ASSIGN_OR_RETURN(target, expression)     \
  auto GAPLESS_CONCAT(result_, __LINE__) = (expression); \
  if (!GAPLESS_CONCAT(result_, __LINE__).ok()) {         \
    return GAPLESS_CONCAT(result_, __LINE__).status();   \
  }                                                      \
  target = *std::move(GAPLESS_CONCAT(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

// Ends the process when one of our own invariants is broken. Never use it on outside input.
#define GAPLESS_CHECK(condition) \
  ((condition) ? void() : ::gapless::FailCheck(#condition, __FILE__, __LINE__))

namespace gapless {

[[noreturn]] void FailCheck(const char* condition, const char* file, int line);

// Debian 12's Abseil has a string_view of its own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

}  // namespace gapless
