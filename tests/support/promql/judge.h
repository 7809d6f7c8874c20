#pragma once

#include <string>

#include "common/promql/engine.h"
#include "tests/support/promql/script.h"

// Each function says how an answer differs from what `eval` expects, or is empty if it does not.
namespace gapless::promql::script {

// Numbers may differ by a millionth of their sum. `timing` is that of the answer.
std::string FaultOfValues(const Eval& eval, const Timing& timing, const Answer& answer);

std::string FaultOfAnnotations(const Eval& eval, const Answer& answer);

}  // namespace gapless::promql::script
