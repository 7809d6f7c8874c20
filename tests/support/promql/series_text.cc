#include "tests/support/promql/series_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/matcher.h"
#include "common/model/sample.h"

namespace gapless::promql::script {
namespace {

// In the order of ResetHint.
constexpr auto kHintNames = std::to_array<const char*>({"unknown", "reset", "not_reset", "gauge"});
constexpr size_t kMaxRepeats = 1000000;

std::string Digits(double value) {
  return ToBits(value) == kStaleMarkerBits ? "stale" : absl::StrFormat("%.15g", value);
}

Buckets StoredSide(const WrittenHistogram::Side& side) {
  Buckets buckets;
  int32_t next = 0;
  for (const auto& [index, count] : side) {
    if (buckets.spans.empty() || index != next) buckets.spans.push_back({index - next, 0});
    ++buckets.spans.back().length;
    buckets.counts.push_back(ToBits(count));
    next = index + 1;
  }
  return buckets;
}

std::string SideText(const WrittenHistogram::Side& side) {
  return absl::StrJoin(side, " ", [](std::string* out, const auto& bucket) {
    absl::StrAppend(out, bucket.first, "=", Digits(bucket.second));
  });
}

// The next histogram of `first+step` or `first-step`.
absl::Status Advance(WrittenHistogram& histogram, const WrittenHistogram& step, double sign) {
  if (step.schema < histogram.schema || step.zero_threshold != histogram.zero_threshold ||
      step.custom_values != histogram.custom_values) {
    return absl::InvalidArgumentError("a step needs the same bounds, or a finer schema");
  }
  histogram.count += sign * step.count;
  histogram.sum += sign * step.sum;
  histogram.zero_count += sign * step.zero_count;
  for (const auto side : {&WrittenHistogram::positive, &WrittenHistogram::negative}) {
    for (const auto& [index, count] : step.*side) {
      (histogram.*side)[((index - 1) >> (step.schema - histogram.schema)) + 1] += sign * count;
    }
  }
  if (histogram.hint == ResetHint::kGauge || step.hint == ResetHint::kGauge) {
    histogram.hint = ResetHint::kGauge;
  } else if (histogram.hint != step.hint) {
    histogram.hint = step.hint ? std::optional(ResetHint::kUnknown) : std::nullopt;
  }
  return absl::OkStatus();
}

class SeriesReader {
 public:
  explicit SeriesReader(std::string_view line) : rest_(line.data(), line.size()) {}

  absl::StatusOr<SeriesLine> Read() {
    static const RE2 kBlanks(R"(\s*)");
    GAPLESS_ASSIGN_OR_RETURN(line_.labels, TakeLabels());
    while (RE2::Consume(&rest_, kBlanks) && !rest_.empty()) GAPLESS_RETURN_IF_ERROR(TakeItem());
    return std::move(line_);
  }

 private:
  absl::Status Expected(const char* what) const {
    return absl::InvalidArgumentError(
        absl::StrCat("expected ", what, ", found ", Quoted({rest_.data(), rest_.size()})));
  }

  bool Take(re2::StringPiece token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::optional<double> TakeNumber() {
    static const RE2 kNumber(R"((?i)([-+]?(?:inf|nan|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)))");
    std::string text;
    return RE2::Consume(&rest_, kNumber, &text) ? NumberIn(text) : std::nullopt;
  }

  std::optional<size_t> TakeRepeats() {
    static const RE2 kRepeats(R"(x(\d+))");
    size_t repeats = 0;
    if (!RE2::Consume(&rest_, kRepeats, &repeats) || repeats > kMaxRepeats) return std::nullopt;
    return repeats;
  }

  absl::StatusOr<Labels> TakeLabels() {
    static const RE2 kSeries(R"re(([\w:]*(?:\s*\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\})?))re");
    std::string text;
    RE2::Consume(&rest_, kSeries, &text);
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<Matcher> matchers, ParseMatchers(text));
    std::vector<Label> labels;
    for (const Matcher& matcher : matchers) {
      if (matcher.op != MatchOperator::kEqual) return Expected("labels with =");
      labels.push_back({matcher.name, matcher.value});
    }
    return Labels::From(labels);
  }

  absl::Status TakeItem() {
    if (Take("_")) {
      line_.values.resize(line_.values.size() + TakeRepeats().value_or(1));
      return absl::OkStatus();
    }
    return rest_.starts_with("{{") ? TakeHistograms() : TakeFloats();
  }

  absl::Status TakeFloats() {
    std::optional<double> value = Take("stale") ? FromBits(kStaleMarkerBits) : TakeNumber();
    if (!value) return Expected("a value");
    const std::optional<double> step = TakeNumber();
    const std::optional<size_t> repeats = TakeRepeats();
    if (step && !repeats) return Expected("x and a count");
    for (size_t i = 0; i <= repeats.value_or(0); ++i) {
      line_.values.emplace_back(Value{.number = *value});
      if (step) *value += *step;
    }
    return absl::OkStatus();
  }

  absl::Status TakeHistograms() {
    GAPLESS_ASSIGN_OR_RETURN(WrittenHistogram histogram, TakeHistogram());
    const bool falls = Take("-");
    std::optional<WrittenHistogram> step;
    if (falls || Take("+")) {
      GAPLESS_ASSIGN_OR_RETURN(step, TakeHistogram());
    }
    const std::optional<size_t> repeats = TakeRepeats();
    if (step && !repeats) return Expected("x and a count");
    for (size_t i = 0; i <= repeats.value_or(0); ++i) {
      line_.values.emplace_back(Value{.histogram = histogram});
      if (step) GAPLESS_RETURN_IF_ERROR(Advance(histogram, *step, falls ? -1 : 1));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<WrittenHistogram> TakeHistogram() {
    static const RE2 kField(R"(\s*(\w+):\s*(?:\[([^\]]*)\]|([^\s}]+)))");
    static const RE2 kEnd(R"(\s*\}\})");
    if (!Take("{{")) return Expected("a histogram");
    WrittenHistogram histogram;
    std::map<std::string, std::vector<double>> fields;
    for (std::string name, list, word; RE2::Consume(&rest_, kField, &name, &list, &word);) {
      if (name == "counter_reset_hint") {
        const auto* found = std::ranges::find(kHintNames, word);
        if (found == kHintNames.end()) return Expected("a known hint before this");
        histogram.hint = static_cast<ResetHint>(found - kHintNames.begin());
      } else {
        GAPLESS_ASSIGN_OR_RETURN(fields[name], SeriesReader(list + word).TakeNumbers());
      }
    }
    if (!RE2::Consume(&rest_, kEnd)) return Expected("a field or }}");

    const auto list = [&](const char* name) {
      auto field = fields.extract(name);
      return field ? field.mapped() : std::vector<double>();
    };
    const auto number = [&](const char* name) {
      const std::vector<double> numbers = list(name);
      return numbers.empty() ? 0 : numbers.front();
    };
    const auto side = [&](const char* offset, const char* counts) {
      WrittenHistogram::Side buckets;
      auto index = static_cast<int32_t>(number(offset));
      for (const double count : list(counts)) buckets[index++] = count;
      return buckets;
    };
    histogram.schema = static_cast<int32_t>(number("schema"));
    histogram.count = number("count");
    histogram.sum = number("sum");
    histogram.zero_count = number("z_bucket");
    histogram.zero_threshold = number("z_bucket_w");
    histogram.positive = side("offset", "buckets");
    histogram.negative = side("n_offset", "n_buckets");
    histogram.custom_values = list("custom_values");
    if (!fields.empty()) return Expected("only known fields before this");
    return histogram;
  }

  absl::StatusOr<std::vector<double>> TakeNumbers() {
    std::vector<double> numbers;
    while (!rest_.empty()) {
      if (Take(" ") || Take("\t")) continue;
      const std::optional<double> number = TakeNumber();
      if (!number) return Expected("a number");
      numbers.push_back(*number);
    }
    return numbers;
  }

  re2::StringPiece rest_;
  SeriesLine line_;
};

}  // namespace

Histogram WrittenHistogram::Stored() const {
  return {.reset_hint = hint.value_or(ResetHint::kUnknown),
          .is_float = true,
          .schema = schema,
          .count = ToBits(count),
          .zero_count = ToBits(zero_count),
          .sum = sum,
          .zero_threshold = zero_threshold,
          .positive = StoredSide(positive),
          .negative = StoredSide(negative),
          .custom_values = custom_values};
}

std::string WrittenHistogram::ToText() const {
  std::string text =
      absl::StrCat("{{schema:", schema, " count:", Digits(count), " sum:", Digits(sum));
  if (zero_count != 0) absl::StrAppend(&text, " z_bucket:", Digits(zero_count));
  if (zero_threshold != 0) absl::StrAppend(&text, " z_bucket_w:", Digits(zero_threshold));
  if (!custom_values.empty()) {
    absl::StrAppend(&text, " custom_values:[", absl::StrJoin(custom_values, " "), "]");
  }
  if (!positive.empty()) absl::StrAppend(&text, " buckets:[", SideText(positive), "]");
  if (!negative.empty()) absl::StrAppend(&text, " n_buckets:[", SideText(negative), "]");
  if (hint) absl::StrAppend(&text, " counter_reset_hint:", kHintNames[static_cast<size_t>(*hint)]);
  return text + "}}";
}

std::string Value::ToText() const { return histogram ? histogram->ToText() : Digits(number); }

absl::StatusOr<SeriesLine> ParseSeriesLine(std::string_view line) {
  return SeriesReader(line).Read();
}

std::optional<double> NumberIn(std::string_view text) {
  const std::string terminated(text);
  char* end = nullptr;
  const double number = std::strtod(terminated.c_str(), &end);
  if (text.empty() || *end != '\0') return std::nullopt;
  return number;
}

std::string TextOf(const Labels& labels) {
  std::string text;
  for (const Label label : labels) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", ToAbsl(label.name), "=", Quoted(label.value));
  }
  return "{" + text + "}";
}

}  // namespace gapless::promql::script
