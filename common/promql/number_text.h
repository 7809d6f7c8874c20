#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers as Prometheus writes and reads them. Each text has the fewest digits that read back as
// the same value, or is NaN, +Inf or -Inf.
namespace gapless::promql {

// Without an exponent, as in the labels of count_values.
std::string PlainText(double value);
// With an exponent below 0.0001 and from 1e+21 on, as in messages.
std::string ShortText(double value);

// Takes all of the text as a number, as the label `le` has it.
std::optional<double> ParseNumber(std::string_view text);

}  // namespace gapless::promql
