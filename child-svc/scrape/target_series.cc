#include "child-svc/scrape/target_series.h"

#include <xxhash.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "child-svc/scrape/histogram_shapes.h"
#include "common/base/raw.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// The help of a metric family is copied to each of its charts, so a small body could take a lot of
// memory. So could its names, to each of which the target and the rules add.
constexpr size_t kMaxHelpBytesPerScrape = 8 * kMiB;
constexpr size_t kMaxNameBytesPerTarget = 1024 * kMiB;
// A target that fails keeps its series, so that it costs little to recover. Those that only failed
// scrapes have had may be this many more.
constexpr size_t kSpareSpellings = 1000;
constexpr uint64_t kReportSeed = 1;

// The kinds of series that one spelling stands for have neighbouring keys.
uint64_t KeyOfSpelling(uint64_t spelling, ValueKind kind) { return spelling + Raw(kind); }

uint64_t HashOfName(const SeriesName& name) {
  return HashSpelling(name.dimension.packed(), HashSpelling(name.chart.packed()));
}

size_t BytesOfName(const SeriesName& name) {
  return name.chart.packed().size() + name.dimension.packed().size();
}

}  // namespace

uint64_t HashSpelling(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void TargetSeries::Begin(const SharedSettings& target, Time stamp) {
  if (target != target_) {
    target_ = target;
    spellings_.clear();
    has_unspelled_ = true;
  }
  stamp_ = stamp;
  max_samples_ = target->max_samples();
  counts_ = {};
  spellings_used_ = 0;
  is_discarded_ = false;
  ++scrape_;
  batch_.samples.reserve(slots_.size());
  times_.resize(slots_.size());
  for (Slot& slot : slots_) slot = {.was_tracked = slot.is_tracked};
}

absl::Status TargetSeries::Add(const Exposed& sample, uint64_t bits) {
  GAPLESS_ASSIGN_OR_RETURN(const uint32_t series, Place(sample, ValueKind::kFloat));
  if (series != kNoSeries) batch_.samples.push_back({series, {times_[series], bits}});
  return absl::OkStatus();
}

absl::Status TargetSeries::AddHistogram(const Exposed& sample, Histogram histogram) {
  const absl::Status fitted = FitHistogram(*target_->job, histogram);
  if (!fitted.ok() && sample.is_extra) return absl::InvalidArgumentError(fitted.message());
  if (!absl::IsOutOfRange(fitted)) {
    GAPLESS_RETURN_IF_ERROR(fitted);
    GAPLESS_RETURN_IF_ERROR(histogram.Validate());
  }
  GAPLESS_ASSIGN_OR_RETURN(const uint32_t series, Place(sample, ValueKind::kHistogram));
  if (series == kNoSeries) return absl::OkStatus();
  // Only a histogram that relabelling keeps can fail the scrape.
  GAPLESS_RETURN_IF_ERROR(fitted);
  return batch_.AddHistogram(series, times_[series], histogram);
}

// Counts a sample, and returns its series if it is to be stored.
absl::StatusOr<uint32_t> TargetSeries::Place(const Exposed& sample, ValueKind kind) {
  last_series_ = kNoSeries;
  const uint64_t key = KeyOfSpelling(sample.spelling, kind);
  // Past the limit the scrape will fail, but its report still counts all samples.
  const size_t weight = sample.is_extra ? 0 : 1;
  const bool is_full = counts_.kept + weight > max_samples_;
  const auto known = spellings_.find(key);
  Spelling* spelling = known == spellings_.end() ? nullptr : &known->second;
  if (spelling == nullptr) {
    GAPLESS_ASSIGN_OR_RETURN(const std::span<Label> labels, sample.labels());
    if (namer_ == nullptr) namer_ = std::make_unique<SeriesNamer>(*target_, child_);
    absl::StatusOr<std::optional<SeriesName>> named = namer_->Name(labels);
    counts_.samples += absl::IsOutOfRange(named.status()) ? weight : 0;
    GAPLESS_ASSIGN_OR_RETURN(std::optional<SeriesName> name, std::move(named));
    if (is_full) {
      counts_.samples += weight;
      counts_.kept += name ? weight : 0;
      return kNoSeries;
    }
    if (name && kind != ValueKind::kFloat) name = name->As(kind);
    counts_.new_series += name ? weight : 0;
    GAPLESS_ASSIGN_OR_RETURN(spelling, Learn(key, std::move(name)));
  }
  counts_.samples += weight;
  const uint32_t series = Use(*spelling);
  if (series == kNoSeries) return kNoSeries;
  counts_.kept += weight;
  if (is_full) return kNoSeries;
  if (!Occupy(series, target_->job->honor_timestamps ? sample.time : std::nullopt)) {
    ++counts_.repeated;
    return kNoSeries;
  }
  last_spelling_ = sample.spelling;
  return last_series_ = series;
}

absl::StatusOr<TargetSeries::Spelling*> TargetSeries::Learn(uint64_t key,
                                                            std::optional<SeriesName> name) {
  if (!name) return &spellings_[key];
  if (series_by_hash_.empty()) {
    series_by_hash_.reserve(slots_.size());
    for (uint32_t i = 0; i < slots_.size(); ++i) series_by_hash_[HashOfName(batch_.series[i])] = i;
  }
  if (name_bytes_ > kMaxNameBytesPerTarget && !is_discarded_) {
    return absl::OutOfRangeError(absl::StrCat("the names of the series are past the limit of ",
                                              FormatSize(kMaxNameBytesPerTarget)));
  }
  const auto [entry, is_new] = series_by_hash_.try_emplace(HashOfName(*name), slots_.size());
  if (is_new) {
    name_bytes_ += BytesOfName(*name);
    batch_.series.push_back(*std::move(name));
    ++batch_.series_version;
    slots_.emplace_back();
    times_.emplace_back();
    has_undescribed_ = true;
  }
  return &(spellings_[key] = {.series = entry->second});
}

uint32_t TargetSeries::Use(Spelling& spelling) {
  if (std::exchange(spelling.last_scrape, scrape_) != scrape_) ++spellings_used_;
  return spelling.series;
}

// False if the series has a sample at that time already.
bool TargetSeries::Occupy(uint32_t series, std::optional<Time> time) {
  Slot& slot = slots_[series];
  const Time at = time.value_or(stamp_);
  if ((slot.has_sample && times_[series] == at) || (slot.has_stamp && at == stamp_)) return false;
  times_[series] = at;
  slot.has_sample = true;
  slot.has_stamp |= !time.has_value();
  slot.is_tracked |= !time.has_value() || target_->job->track_timestamps_staleness;
  return true;
}

absl::Status TargetSeries::AddExemplars(std::span<ExemplarReading> exemplars) {
  if (last_series_ == kNoSeries || exemplars.empty()) return absl::OkStatus();
  const uint64_t key = KeyOfSpelling(last_spelling_, ValueKind::kExemplar);
  const auto known = spellings_.find(key);
  Spelling* spelling = known == spellings_.end() ? nullptr : &known->second;
  if (spelling == nullptr) {
    GAPLESS_ASSIGN_OR_RETURN(spelling,
                             Learn(key, batch_.series[last_series_].As(ValueKind::kExemplar)));
  }
  const uint32_t series = Use(*spelling);
  const uint64_t name_hash = HashOfName(batch_.series[series]);
  // Those of one time must be added together, and in the same order in each scrape.
  std::ranges::sort(exemplars, {}, [](const ExemplarReading& reading) {
    return std::tie(reading.time, reading.exemplar.bits, reading.exemplar.labels);
  });
  absl::Status status;
  for (const auto& [exemplar, time] : exemplars) {
    const uint64_t hash = HashSpelling(exemplar.labels.packed(), name_hash ^ exemplar.bits) +
                          ToUnixMillis(time.value_or(Time()));
    if (!exemplars_.insert(hash).second || known_exemplars_.contains(hash)) continue;
    status.Update(batch_.AddExemplar(series, time.value_or(times_[last_series_]), exemplar));
  }
  return status;
}

void TargetSeries::Discard() {
  is_discarded_ = true;
  batch_.ClearSamples();
  for (Slot& slot : slots_) slot = {.was_tracked = slot.was_tracked};
}

absl::Status TargetSeries::AddReport(std::string_view metric, double value) {
  const uint64_t key = HashSpelling(metric, kReportSeed);
  const auto known = spellings_.find(key);
  Spelling* spelling = known == spellings_.end() ? nullptr : &known->second;
  if (spelling == nullptr) {
    GAPLESS_ASSIGN_OR_RETURN(SeriesName name, SeriesNamer(*target_, child_).NameReport(metric));
    GAPLESS_ASSIGN_OR_RETURN(spelling, Learn(key, std::move(name)));
  }
  const uint32_t series = Use(*spelling);
  if (Occupy(series, std::nullopt)) batch_.samples.push_back({series, {stamp_, ToBits(value)}});
  return absl::OkStatus();
}

void TargetSeries::Describe(const FamilyTable& families) {
  has_undescribed_ = false;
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

const WriteBatch& TargetSeries::End() {
  for (uint32_t series = 0; series < slots_.size(); ++series) {
    if (slots_[series].was_tracked && !slots_[series].has_sample) {
      batch_.samples.push_back({series, {stamp_, kStaleMarkerBits}});
    }
  }
  return batch_;
}

void TargetSeries::Rest() {
  if (!is_discarded_) {
    usual_spellings_ = spellings_used_;
    known_exemplars_.swap(exemplars_);
  }
  if (!is_discarded_ || spellings_.size() > 2 * usual_spellings_ + kSpareSpellings) ForgetAbsent();
  if (!series_by_hash_.empty()) {
    batch_.series.shrink_to_fit();
    slots_.shrink_to_fit();
  }
  batch_.ClearSamples();
  batch_.samples.shrink_to_fit();
  batch_.descriptions = decltype(batch_.descriptions)();
  times_ = decltype(times_)();
  exemplars_ = decltype(exemplars_)();
  series_by_hash_ = decltype(series_by_hash_)();
  namer_.reset();
}

// Drops the series that this scrape lacked. The others keep their order, since the store finds
// series fastest in the order in which it first met them.
void TargetSeries::ForgetAbsent() {
  if (!std::exchange(has_unspelled_, false) && spellings_used_ == spellings_.size()) return;
  absl::erase_if(spellings_,
                 [&](const auto& entry) { return entry.second.last_scrape != scrape_; });
  std::vector<uint32_t> moved_to(slots_.size(), kNoSeries);
  for (const auto& [key, spelling] : spellings_) {
    if (spelling.series != kNoSeries) moved_to[spelling.series] = 0;
  }
  uint32_t kept = 0;
  for (uint32_t series = 0; series < slots_.size(); ++series) {
    if (moved_to[series] == kNoSeries) {
      name_bytes_ -= BytesOfName(batch_.series[series]);
      continue;
    }
    std::swap(slots_[kept], slots_[series]);
    std::swap(batch_.series[kept], batch_.series[series]);
    moved_to[series] = kept++;
  }
  if (kept == slots_.size()) return;
  slots_.resize(kept);
  batch_.series.resize(kept);
  ++batch_.series_version;
  for (auto& [key, spelling] : spellings_) {
    if (spelling.series != kNoSeries) spelling.series = moved_to[spelling.series];
  }
}

}  // namespace gapless::child
