#include "common/promql/annotations.h"

#include <array>

#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "common/promql/number_text.h"
#include "common/promql/syntax/parser.h"

namespace gapless::promql {
namespace {

constexpr size_t kMaxShown = 10;
constexpr size_t kMaxCounted = 1000;

enum class Level : bool { kInfo, kWarning };

struct Wording {
  Note note;
  Level level;
  // $name is the metric's name, $for a phrase with that name if there is one, and $op the operator.
  const char* text;
};

// Clients and tests know these by their words, so they are Prometheus's.
constexpr auto kWordings = std::to_array<Wording>({
    {Note::kMixedTypes, Level::kWarning,
     "encountered a mix of histograms and floats for metric name $name"},
    {Note::kMixedTypesInAggregation, Level::kWarning,
     "encountered a mix of histograms and floats for aggregation"},
    {Note::kMixedSchemas, Level::kWarning,
     "vector contains a mix of histograms with exponential and custom buckets schemas for metric "
     "name $name"},
    {Note::kMixedClassicAndNative, Level::kWarning,
     "vector contains a mix of classic and native histograms$for"},
    {Note::kNotCounter, Level::kWarning, "this native histogram metric is not a counter: $name"},
    {Note::kNotGauge, Level::kWarning, "this native histogram metric is not a gauge: $name"},
    {Note::kResetsCollideInAddition, Level::kWarning,
     "conflicting counter resets during histogram addition"},
    {Note::kResetsCollideInSubtraction, Level::kWarning,
     "conflicting counter resets during histogram subtraction"},
    {Note::kResetsCollideInAggregation, Level::kWarning,
     "conflicting counter resets during histogram aggregation"},
    {Note::kIncompatibleLayouts, Level::kWarning,
     "incompatible bucket layout encountered for binary operator $op"},
    {Note::kFloatWithFloat, Level::kInfo,
     "incompatible sample types encountered for binary operator \"$op\": float $op float"},
    {Note::kFloatWithHistogram, Level::kInfo,
     "incompatible sample types encountered for binary operator \"$op\": float $op histogram"},
    {Note::kHistogramWithFloat, Level::kInfo,
     "incompatible sample types encountered for binary operator \"$op\": histogram $op float"},
    {Note::kHistogramWithHistogram, Level::kInfo,
     "incompatible sample types encountered for binary operator \"$op\": histogram $op histogram"},
    {Note::kBoundsReconciledInAddition, Level::kInfo,
     "mismatched custom buckets were reconciled during addition"},
    {Note::kBoundsReconciledInSubtraction, Level::kInfo,
     "mismatched custom buckets were reconciled during subtraction"},
    {Note::kBoundsReconciledInAggregation, Level::kInfo,
     "mismatched custom buckets were reconciled during aggregation"},
    {Note::kHistogramsIgnoredInRange, Level::kInfo,
     "ignored histograms in a range containing both floats and histograms for metric name $name"},
    {Note::kHistogramsIgnoredInAggregation, Level::kInfo, "ignored histogram in $op aggregation"},
    {Note::kPerhapsNoCounter, Level::kInfo,
     "metric might not be a counter, name does not end in _total/_sum/_count/_bucket: $name"},
    {Note::kForcedToRise, Level::kInfo,
     "input to histogram_quantile needed to be fixed for monotonicity (see "
     "https://prometheus.io/docs/prometheus/latest/querying/functions/#histogram_quantile)$for"},
    {Note::kQuantileIsNan, Level::kInfo,
     "input to histogram_quantile has NaN observations, result is NaN$for"},
    {Note::kQuantileIsSkewed, Level::kInfo,
     "input to histogram_quantile has NaN observations, result is skewed higher$for"},
    {Note::kFractionOmitsNans, Level::kInfo,
     "input to histogram_fraction has NaN observations, which are excluded from all fractions$for"},
});

std::string_view OperatorOf(const Expression& place) {
  if (const auto* aggregation = place.As<Aggregation>()) return aggregation->name;
  const auto* operation = place.As<Operation>();
  return operation != nullptr ? operation->name : "";
}

void Keep(std::string text, const Expression& place, std::map<std::string, size_t>& list) {
  if (list.size() < kMaxCounted) list.try_emplace(std::move(text), place.position);
}

std::vector<std::string> Show(const std::map<std::string, size_t>& list, const char* level,
                              std::string_view query) {
  std::vector<std::string> texts;
  for (const auto& [text, position] : list) {
    if (texts.size() == kMaxShown) {
      texts.push_back(
          absl::StrCat(list.size() - kMaxShown, " more ", level, " annotations omitted"));
      break;
    }
    texts.push_back(
        absl::StrCat("PromQL ", level, ": ", text, " (", PlaceIn(query, position), ")"));
  }
  return texts;
}

}  // namespace

void Annotations::Add(Notes notes, const Expression& place, const Labels& series) {
  if (notes.empty()) return;
  const std::string_view metric = series.Get(kNameLabel);
  const std::string name = Quoted(metric);
  const std::string phrase = metric.empty() ? "" : " for metric name " + name;
  for (const auto& [note, level, text] : kWordings) {
    if (!notes.Has(note)) continue;
    Keep(absl::StrReplaceAll(
             text, {{"$name", name}, {"$for", phrase}, {"$op", ToAbsl(OperatorOf(place))}}),
         place, level == Level::kWarning ? warnings_ : infos_);
  }
}

void Annotations::Warn(std::string text, const Expression& place) {
  Keep(std::move(text), place, warnings_);
}

void Annotations::CheckQuantiles(const StepArray<Number>& quantiles, const Expression& place) {
  for (const size_t step : quantiles.steps()) {
    const double quantile = *quantiles[step];
    if (quantile >= 0 && quantile <= 1) continue;
    return Warn("quantile value should be between 0 and 1, got " + ShortText(quantile), place);
  }
}

void Annotations::WriteTo(Answer& answer, std::string_view query) const {
  answer.warnings = Show(warnings_, "warning", query);
  answer.infos = Show(infos_, "info", query);
}

}  // namespace gapless::promql
