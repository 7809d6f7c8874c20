#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace gapless::child::otlp {

inline constexpr int64_t kNow = 1'700'000'000'000;

// The tests write JSON with single quotes, and with NOW for the time of a point.
inline std::string Json(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"'", "\""}, {"NOW", absl::StrCat("\"timeUnixNano\":\"", kNow, "999999\"")}});
}
inline std::string At(int64_t offset) {
  return absl::StrCat("'timeUnixNano':", kNow + offset, "000000");
}
inline std::string Text(const std::string& key, const std::string& value) {
  return absl::StrFormat("{'key':'%s','value':{'stringValue':'%s'}}", key, value);
}
inline std::string Times(int count, const std::string& item) {
  return absl::StrJoin(std::vector(count, item), ",");
}
inline std::string Nested(int depth) {
  std::string value = "{}";
  while (depth-- > 0) value = absl::StrCat("{'arrayValue':{'values':[", value, "]}}");
  return value;
}
inline std::string Gauge(const std::string& points, const std::string& name = "m") {
  return absl::StrFormat("{'name':'%s','gauge':{'dataPoints':[%s]}}", name, points);
}
inline std::string Cumulative(const std::string& kind, const std::string& points) {
  return absl::StrFormat(
      "{'name':'m','%s':{'aggregationTemporality':2,'isMonotonic':true,'dataPoints':[%s]}}", kind,
      points);
}
inline std::string Request(const std::string& metrics, const std::string& resource = "",
                           const std::string& scope = "") {
  return Json(absl::StrFormat(
      "{'resourceMetrics':[{'scopeMetrics':[{%s'metrics':[%s]}],'resource':{'attributes':[%s]}}]}",
      scope, metrics, resource));
}

}  // namespace gapless::child::otlp
