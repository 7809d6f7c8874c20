#include "child-svc/scrape/target_series.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/status.h"

namespace gapless::child {
namespace {

// The help of a metric family is copied to each of its charts, so a small body could take a lot of
// memory.
constexpr size_t kMaxHelpBytesPerScrape = 8 * kMiB;

// Adds the target's job or instance, as Prometheus does. If the body has that label too, the body's
// wins under `honor_labels`, and is otherwise renamed to exported_NAME. `exported_name` is the
// storage for that new name, which `labels` points into.
void AddTargetLabel(Label own, bool honor_labels, std::vector<Label>& labels,
                    std::string& exported_name) {
  const auto exposed = std::ranges::find(labels, own.name, &Label::name);
  if (exposed == labels.end()) return labels.push_back(own);
  if (honor_labels) return;
  const std::string_view value = std::exchange(exposed->value, own.value);
  std::erase_if(labels, [](const Label& label) { return label.value.empty(); });
  exported_name = FreeExportedName(own.name, labels);
  labels.push_back({exported_name, value});
}

}  // namespace

void TargetSeries::Begin(Time stamp) {
  ForgetAbsent();
  stamp_ = stamp;
  for (Slot& slot : slots_) slot.was_stamped = slot.is_stamped;
  Discard();
}

absl::StatusOr<bool> TargetSeries::Add(std::string_view text, uint64_t bits,
                                       std::optional<Time> time) {
  auto known = spellings_.find(ToAbsl(text));
  if (known == spellings_.end()) {
    GAPLESS_ASSIGN_OR_RETURN(const uint32_t series, Resolve(text));
    known = spellings_.emplace(std::string(text), Spelling{series}).first;
  }
  Spelling& spelling = known->second;
  if (std::exchange(spelling.last_scrape, scrape_) != scrape_) ++spellings_used_;
  Slot& slot = slots_[spelling.series];
  const Point point{time.value_or(stamp_), bits};
  if (slot.time == point.time || (slot.is_stamped && point.time == stamp_)) return false;
  slot.time = point.time;
  slot.is_stamped |= !time.has_value();
  batch_.samples.push_back({spelling.series, point});
  return true;
}

void TargetSeries::Discard() {
  ++scrape_;
  spellings_used_ = 0;
  batch_.samples.clear();
  for (Slot& slot : slots_) slot = {.was_stamped = slot.was_stamped};
}

const WriteBatch& TargetSeries::End(const FamilyTable& families) {
  for (uint32_t series = 0; series < slots_.size(); ++series) {
    if (slots_[series].was_stamped && !slots_[series].time) {
      batch_.samples.push_back({series, {stamp_, kStaleMarkerBits}});
    }
  }
  Describe(families);
  return batch_;
}

absl::StatusOr<uint32_t> TargetSeries::Resolve(std::string_view text) {
  GAPLESS_RETURN_IF_ERROR(parser_.Parse(text));
  std::vector<Label>& labels = parser_.labels();
  std::array<std::string, 2> exported_names;
  AddTargetLabel({kJobLabel, target_.job}, target_.honor_labels, labels, exported_names[0]);
  AddTargetLabel({kInstanceLabel, target_.instance}, target_.honor_labels, labels,
                 exported_names[1]);
  GAPLESS_ASSIGN_OR_RETURN(SeriesName name, SeriesName::From(labels, child_));
  const auto [entry, is_new] = index_by_name_.try_emplace(name, slots_.size());
  if (is_new) {
    batch_.series.push_back(std::move(name));
    ++batch_.series_version;
    slots_.emplace_back();
  }
  return entry->second;
}

// Drops the series that the last scrape lacked. The others keep their order, since the store finds
// series fastest in the order in which it first met them.
void TargetSeries::ForgetAbsent() {
  if (spellings_used_ == spellings_.size()) return;
  absl::erase_if(spellings_,
                 [&](const auto& entry) { return entry.second.last_scrape != scrape_; });
  absl::erase_if(index_by_name_, [&](const auto& entry) { return !slots_[entry.second].time; });
  std::vector<uint32_t> moved_to(slots_.size());
  uint32_t kept = 0;
  for (uint32_t series = 0; series < slots_.size(); ++series) {
    if (!slots_[series].time) continue;
    std::swap(slots_[kept], slots_[series]);
    std::swap(batch_.series[kept], batch_.series[series]);
    moved_to[series] = kept++;
  }
  slots_.resize(kept);
  batch_.series.resize(kept);
  ++batch_.series_version;
  for (auto& [text, spelling] : spellings_) spelling.series = moved_to[spelling.series];
  for (auto& [name, series] : index_by_name_) series = moved_to[series];
}

void TargetSeries::Describe(const FamilyTable& families) {
  batch_.descriptions.clear();
  size_t help_bytes = 0;
  for (size_t i = 0; i < batch_.series.size() && help_bytes < kMaxHelpBytesPerScrape; ++i) {
    const Labels& chart = batch_.series[i].chart;
    if (i > 0 && chart == batch_.series[i - 1].chart) continue;
    if (const Metadata* metadata = families.Find(chart.Get(kNameLabel))) {
      batch_.descriptions.push_back({chart, *metadata});
      help_bytes += metadata->help.size();
    }
  }
}

}  // namespace gapless::child
