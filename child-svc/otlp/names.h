#pragma once

#include <string>
#include <string_view>

namespace gapless::child::otlp {

// What a name says of its metric's type.
enum class TypeSuffix { kNone, kTotal, kRatioIfUnitless };

// Prometheus's name for a metric, such as http_sent_bytes_total for the counter http.sent in By.
// Empty if `name` has no character that Prometheus's names may have.
std::string MetricName(std::string_view name, std::string_view unit, TypeSuffix suffix);

// Prometheus's name for an attribute, such as http_route for http.route. It never starts with two
// underscores, so it is none of the reserved names.
std::string LabelName(std::string_view key);

}  // namespace gapless::child::otlp
