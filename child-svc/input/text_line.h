#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/model/exemplar.h"
#include "common/model/series_name.h"

// Reads single lines of Prometheus's text format and of OpenMetrics. A trimmed line is empty, a
// comment (it starts with #) or a sample. A sample is read in steps, so that a caller can look its
// series text up in a cache, and use SeriesParser (series_text.h) only for a new one.

namespace gapless::child {

// OpenMetrics has timestamps in seconds, exemplars and "# EOF".
enum class TextDialect : bool { kPrometheus, kOpenMetrics };

// Removes the blanks around a line, a carriage return and a byte-order mark.
std::string_view TrimLine(std::string_view line);

// The length of `text` up to its first closing brace outside quotes, or all of it.
size_t LengthThroughBrace(std::string_view text);

// The start of a sample line that spells its series, such as name{a="b"}. It is not checked.
std::string_view SeriesTextOf(std::string_view line);

struct Reading {
  uint64_t bits = 0;
  std::optional<Time> time;
  bool has_exemplar = false;  // ParseExemplar reads it.
};

// Reads what follows the series text. Of seconds, what is finer than a millisecond is cut off.
absl::StatusOr<Reading> ParseReading(std::string_view text, TextDialect dialect);

struct ExemplarReading {
  Exemplar exemplar;
  std::optional<Time> time;  // If absent, that of its sample applies.
};

// `text` is what ParseReading found an exemplar in. An error is about the exemplar alone, and its
// sample is still good.
absl::StatusOr<ExemplarReading> ParseExemplar(std::string_view text);

struct Comment {
  // An OpenMetrics body is whole only when its last line is kEnd. A unit is kOther: it repeats the
  // end of the family's name.
  enum class Kind : uint8_t { kOther, kHelp, kType, kEnd };

  Kind kind = Kind::kOther;
  std::string family;
  Metadata metadata;  // The field that `kind` names.
};

absl::StatusOr<Comment> ParseComment(std::string_view line, TextDialect dialect);

}  // namespace gapless::child
