#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless::promql::script {

enum class Verdict : uint8_t { kPassed, kFailed, kLeftOut };

// Of one `eval`.
struct Outcome {
  size_t line = 0;
  std::string query;
  Verdict verdict = Verdict::kPassed;
  std::string detail;  // What was expected and what came, or why the case is left out.
};

// Runs each `eval` with the samples handed out in several ways. An instant query is also run as the
// middle step of a range query, and at other times with `@`. Fails if the script is malformed.
// `name` is that of its file.
absl::StatusOr<std::vector<Outcome>> RunScript(std::string_view text, std::string_view name = "");

}  // namespace gapless::promql::script
