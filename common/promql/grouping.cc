#include "common/promql/grouping.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless::promql {
namespace {

constexpr std::string_view kTypeLabel = "__type__";
constexpr std::string_view kUnitLabel = "__unit__";

}  // namespace

bool Grouping::Names(std::string_view label) const {
  return std::binary_search(names.begin(), names.end(), label);
}

Labels Grouping::Of(const Labels& labels) const {
  if (names.empty()) return is_without ? labels : Labels();
  std::vector<Label> kept;
  for (const Label label : labels) {
    if (Names(label.name) != is_without) kept.push_back(label);
  }
  return Labels::FromValid(kept);
}

Labels Grouping::KeyOf(const Labels& labels) const {
  return is_without ? Of(labels).With({kNameLabel}) : Of(labels);
}

bool HasTypeOrUnit(const Labels& labels) {
  for (const Label label : labels) {
    if (label.name == kTypeLabel || label.name == kUnitLabel) return true;
    if (label.name > kUnitLabel) break;
  }
  return false;
}

Labels WithoutName(const Labels& labels) {
  Labels rest = labels.With({kNameLabel});
  return HasTypeOrUnit(rest) ? rest.With({kTypeLabel}).With({kUnitLabel}) : rest;
}

absl::StatusOr<Labels> WithCheckedLabel(const Labels& labels, Label label) {
  if (!IsValidUtf8(label.name) || !IsValidUtf8(label.value)) {
    return absl::FailedPreconditionError(
        absl::StrCat("label ", Quoted(label.name), " would not be valid UTF-8"));
  }
  Labels result = labels.With(label);
  if (result.packed().size() <= kMaxAnswerLabelBytes) return result;
  return absl::ResourceExhaustedError(absl::StrCat("with ", Quoted(label.name),
                                                   ", a series would have more than the limit of ",
                                                   kMaxAnswerLabelBytes, " bytes of labels"));
}

bool IsBefore(const Labels& a, const Labels& b) {
  auto left = a.begin();
  auto right = b.begin();
  for (; left != a.end() && right != b.end(); ++left, ++right) {
    if (*left != *right) return *left < *right;
  }
  return right != b.end();
}

bool IsValidLabelName(std::string_view name) { return !name.empty() && IsValidUtf8(name); }

std::string ToText(const Labels& labels) {
  std::string text = "{";
  for (const Label label : labels) {
    absl::StrAppend(&text, text.size() > 1 ? ", " : "", ToAbsl(label.name), "=",
                    Quoted(label.value));
  }
  return text + "}";
}

}  // namespace gapless::promql
