#include "child-svc/input/external_labels.h"

#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

using LabelBuffer = absl::InlinedVector<Label, 8>;

// A series' labels as the limits count them.
struct LabelTally {
  void Add(Label label) {
    if (label.name == kKindLabel) return;
    ++count;
    bytes += label.name.size() + label.value.size();
  }

  size_t count = 0;
  size_t bytes = 0;
};

// Tallies `own` and those of `external` that it lacks. Returns the latter.
LabelBuffer Lacking(const Labels& own, const Labels& external, bool is_chart, LabelTally& tally) {
  for (const Label label : own) tally.Add(label);
  LabelBuffer lacking;
  for (const Label label : external) {
    if (NamesChart(label.name) != is_chart || !own.Get(label.name).empty()) continue;
    tally.Add(label);
    lacking.push_back(label);
  }
  return lacking;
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
  for (const Label label : labels_) all.push_back(label);
  GAPLESS_ASSIGN_OR_RETURN(Labels labels, Labels::From(all));
  if (all.size() > kMaxCount || labels.packed().size() - 2 * all.size() > kMaxBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the limit is ", kMaxCount, " labels of ", kMaxBytes, " bytes together"));
  }
  labels_ = std::move(labels);
  return absl::OkStatus();
}

bool ExternalLabels::AddTo(SeriesName& name) const {
  if (empty()) return true;
  LabelTally tally;
  const LabelBuffer of_chart = Lacking(name.chart, labels_, /*is_chart=*/true, tally);
  const LabelBuffer of_dimension = Lacking(name.dimension, labels_, /*is_chart=*/false, tally);
  if (tally.count > kMaxLabels || tally.bytes > kMaxLabelBytes) return false;
  for (const Label label : of_chart) name.chart = name.chart.With(label);
  for (const Label label : of_dimension) name.dimension = name.dimension.With(label);
  return true;
}

void ExternalLabels::AddToChart(Labels& chart) const {
  LabelTally ignored;
  for (const Label label : Lacking(chart, labels_, /*is_chart=*/true, ignored)) {
    chart = chart.With(label);
  }
}

}  // namespace gapless::child
