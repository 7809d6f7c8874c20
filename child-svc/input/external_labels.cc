#include "child-svc/input/external_labels.h"

#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// Packed labels of up to this size are within both limits, since each takes at least four bytes.
constexpr size_t kSurelyFittingBytes = 4 * kMaxLabels;

bool IsWithinLimits(const SeriesName& name) {
  if (name.chart.packed().size() + name.dimension.packed().size() <= kSurelyFittingBytes)
    return true;
  size_t count = 0;
  size_t bytes = 0;
  for (const Labels* labels : {&name.chart, &name.dimension}) {
    for (const Label label : *labels) {
      if (label.name == kKindLabel) continue;
      ++count;
      bytes += label.name.size() + label.value.size();
    }
  }
  return count <= kMaxLabels && bytes <= kMaxLabelBytes;
}

// Sets `result` to `own` and those of `more` that it lacks. Fails if that alone is past a limit.
bool MergeInto(const Labels& own, const std::map<std::string, std::string>& more, Labels& result) {
  if (more.empty()) {
    result = own;
    return true;
  }
  absl::InlinedVector<Label, 24> all;
  std::string_view kind;
  auto next = more.begin();
  for (const Label label : own) {
    for (; next != more.end() && next->first <= label.name; ++next) {
      if (next->first != label.name) all.push_back({next->first, next->second});
    }
    // The kind does not count towards the limits.
    if (label.name == kKindLabel) {
      kind = label.value;
    } else {
      all.push_back(label);
    }
  }
  for (; next != more.end(); ++next) all.push_back({next->first, next->second});
  absl::StatusOr<Labels> merged = Labels::From({all.data(), all.size()});
  if (!merged.ok()) return false;
  result = kind.empty() ? *std::move(merged) : merged->With({kKindLabel, kind});
  return true;
}

}  // namespace

void ExternalLabels::AddFlagTo(flags::FlagSet& flags) {
  flags.Add({.name = "external-label",
             .help = "A label for each series that lacks it, from every way in",
             .placeholder = "NAME=VALUE",
             .kind = flags::Flag::Kind::kList,
             .set = [this](std::string_view text) { return Add(text); }});
}

absl::Status ExternalLabels::Add(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos || equals + 1 == text.size()) {
    return flags::Expected("NAME=VALUE", text);
  }
  const Label added{text.substr(0, equals), text.substr(equals + 1)};
  if (added.name == kChildLabel) return absl::InvalidArgumentError("--name sets the label child");
  if (added.name.starts_with("__")) {
    return absl::InvalidArgumentError("names that begin with __ are reserved");
  }
  if (added.name.starts_with(' ') || added.name.ends_with(' ')) {
    return flags::Expected("NAME=VALUE, without blanks around the name", text);
  }
  std::vector<Label> all{added};
  for (const auto* part : {&of_chart_, &of_dimension_}) {
    for (const auto& [name, value] : *part) all.push_back({name, value});
  }
  GAPLESS_ASSIGN_OR_RETURN(const Labels labels, Labels::From(all));
  if (all.size() > kMaxCount || labels.packed().size() - 2 * all.size() > kMaxBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the limit is ", kMaxCount, " labels of ", kMaxBytes, " bytes together"));
  }
  (NamesChart(added.name) ? of_chart_ : of_dimension_).emplace(added.name, added.value);
  return absl::OkStatus();
}

bool ExternalLabels::Apply(const SeriesName& name, SeriesName& result) const {
  if (MergeInto(name.chart, of_chart_, result.chart) &&
      MergeInto(name.dimension, of_dimension_, result.dimension) && IsWithinLimits(result)) {
    return true;
  }
  result = name;
  return false;
}

void ExternalLabels::AddToChart(Labels& chart) const { MergeInto(chart, of_chart_, chart); }

}  // namespace gapless::child
