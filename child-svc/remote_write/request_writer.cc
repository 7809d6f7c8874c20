#include "child-svc/remote_write/request_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "child-svc/input/refusals.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/http.h"
#include "common/model/exemplar.h"

namespace gapless::child {
namespace {

constexpr std::string_view kOrigin = "remote_write";
// A batch goes to the sink when it reaches this, or kBatchSamples.
constexpr size_t kBatchBytes = 8 * kMiB;

absl::Status CheckSpelledBytes(size_t bytes) {
  if (bytes <= RequestWriter::kMaxSpelledBytes) return absl::OkStatus();
  return http::HttpError(413,
                         absl::StrCat("the labels and help of all series are past the limit of ",
                                      FormatSize(RequestWriter::kMaxSpelledBytes)));
}

}  // namespace

absl::Status RequestWriter::Write(RemoteWriteVersion version, std::string_view message) {
  GAPLESS_RETURN_IF_ERROR(DecodeRemoteWrite(version, message, *this));
  GAPLESS_RETURN_IF_ERROR(Flush());
  // A request that fails may be sent again, so omissions are counted only after success.
  intake_.omissions.Add(kOrigin, Omission::kMalformed, malformed_);
  return absl::OkStatus();
}

void RequestWriter::OnFamily(std::string_view name, RawMetadata metadata) {
  if (name.size() > kMaxLabelBytes) return;  // No series can have so long a name.
  if (auto checked = CheckMetadata(name, metadata)) families_.Set(name, *std::move(checked));
}

std::string_view RequestWriter::LikelySpelling() const {
  const KnownSeries::Entry* series = known_.expected();
  return series == nullptr ? std::string_view() : series->spelling;
}

absl::StatusOr<bool> RequestWriter::OnSpelling(std::string_view spelling) {
  series_spelling_ = spelling;
  KnownSeries::Entry* series = known_.expected();
  if (series == nullptr || series->spelling != spelling) series = known_.Find(spelling);
  if (series == nullptr) return false;
  ++series_number_;
  series_status_ = absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(StartKnownSeries(*series));
  return true;
}

absl::Status RequestWriter::StartKnownSeries(KnownSeries::Entry& series) {
  if (batch_bytes_ >= kBatchBytes) GAPLESS_RETURN_IF_ERROR(Flush());
  if (known_.Use(series, batch_.series.size())) {
    const uint64_t version = families_.version();
    if (std::exchange(series.described_at, version) != version) Describe(series.name.chart);
    AddSeries(series.name);
  }
  series_index_ = series.index;
  return absl::OkStatus();
}

absl::Status RequestWriter::OnSeries(const absl::StatusOr<std::span<Label>>& given,
                                     RawMetadata metadata) {
  ++series_number_;
  series_metadata_ = metadata;
  series_status_ = given.status();
  if (!given.ok()) return absl::OkStatus();
  std::span<Label> labels = *given;
  // The decoder has cut a list of over kMaxLabels short. Leave such a list as it is, to be refused
  // below.
  if (!extra_labels_.empty() && labels.size() <= kMaxLabels) {
    series_labels_.assign(labels.begin(), labels.end());
    extra_labels_.SetOn(series_labels_);
    labels = series_labels_;
  }
  for (const Label& label : labels) spelled_bytes_ += label.name.size() + label.value.size();
  GAPLESS_RETURN_IF_ERROR(CheckSpelledBytes(spelled_bytes_));
  if (labels.size() > kMaxLabels) {
    series_status_ =
        absl::InvalidArgumentError(absl::StrCat("more labels than the limit of ", kMaxLabels));
    return absl::OkStatus();
  }
  absl::StatusOr<SeriesName> name = SeriesName::From(labels, intake_.child);
  if (!name.ok()) {
    const auto metric = std::ranges::find(labels, kNameLabel, &Label::name);
    series_status_ = absl::InvalidArgumentError(absl::StrCat(
        metric == labels.end() ? "" : Quoted(metric->value) + ": ", name.status().message()));
    return absl::OkStatus();
  }
  if (!series_spelling_.empty() && known_.bytes() + series_spelling_.size() < kMaxKnownBytes) {
    return StartKnownSeries(*known_.Add(series_spelling_, *std::move(name)));
  }
  if (batch_bytes_ >= kBatchBytes) GAPLESS_RETURN_IF_ERROR(Flush());
  Describe(name->chart);
  AddSeries(*std::move(name));
  return absl::OkStatus();
}

void RequestWriter::Refuse(const absl::Status& cause) {
  ++report_.refused;
  if (malformed_++ == 0) {
    report_.bad_series = absl::StrCat("series ", series_number_, ": ", cause.message());
  }
}

absl::Status RequestWriter::MakeRoom() {
  if (!batch_.IsFull()) return absl::OkStatus();
  SeriesName name = batch_.series[series_index_];
  GAPLESS_RETURN_IF_ERROR(Flush());
  Describe(name.chart);
  AddSeries(std::move(name));
  return absl::OkStatus();
}

absl::Status RequestWriter::OnSample(Point point) {
  if (!series_status_.ok()) {
    Refuse(series_status_);
    return absl::OkStatus();
  }
  GAPLESS_RETURN_IF_ERROR(MakeRoom());
  batch_.samples.push_back({series_index_, point});
  ++added_[Raw(ValueKind::kFloat)];
  return absl::OkStatus();
}

absl::Status RequestWriter::AddOfKind(ValueKind kind,
                                      absl::FunctionRef<absl::Status(uint32_t)> add) {
  if (!series_status_.ok()) {
    Refuse(series_status_);
    return absl::OkStatus();
  }
  GAPLESS_RETURN_IF_ERROR(MakeRoom());
  const auto [entry, is_new] = of_kind_.try_emplace({series_index_, kind}, batch_.series.size());
  if (is_new) {
    const uint32_t own_index = series_index_;
    AddSeries(batch_.series[own_index].As(kind));
    series_index_ = own_index;
  }
  if (const absl::Status status = add(entry->second); !status.ok()) {
    const std::string_view metric = batch_.series[series_index_].chart.Get(kNameLabel);
    Refuse(absl::InvalidArgumentError(absl::StrCat(Quoted(metric), ": ", status.message())));
  } else {
    ++added_.at(Raw(kind));
  }
  return absl::OkStatus();
}

absl::Status RequestWriter::OnHistogram(Time time, const absl::StatusOr<Histogram>& histogram) {
  return AddOfKind(ValueKind::kHistogram, [&](uint32_t index) {
    return histogram.ok() ? batch_.AddHistogram(index, time, *histogram) : histogram.status();
  });
}

absl::Status RequestWriter::OnExemplar(Point point,
                                       const absl::StatusOr<std::span<Label>>& labels) {
  // In version 2 its labels may refer to long symbols too.
  for (const Label& label : labels.value_or(std::span<Label>())) {
    spelled_bytes_ += label.name.size() + label.value.size();
  }
  GAPLESS_RETURN_IF_ERROR(CheckSpelledBytes(spelled_bytes_));
  return AddOfKind(ValueKind::kExemplar, [&](uint32_t index) -> absl::Status {
    GAPLESS_RETURN_IF_ERROR(labels.status());
    GAPLESS_ASSIGN_OR_RETURN(Labels own, Labels::From(*labels));
    return batch_.AddExemplar(index, point.time, {std::move(own), point.bits});
  });
}

std::optional<Metadata> RequestWriter::CheckMetadata(std::string_view metric, RawMetadata raw) {
  spelled_bytes_ += std::min(raw.help.size(), kMaxHelpBytes);
  const std::string_view help = CutHelp(raw.help);
  if (!IsValidUtf8(help)) {
    if (report_.bad_metadata.empty()) {
      report_.bad_metadata = absl::StrCat("the help of ", Quoted(metric), " is not valid UTF-8");
    }
    return std::nullopt;
  }
  const bool is_known = raw.type <= Raw(MetricType::kStateSet);
  return Metadata{is_known ? static_cast<MetricType>(raw.type) : MetricType::kUnknown, help};
}

void RequestWriter::Describe(const Labels& chart) {
  const bool has_own = series_metadata_.type != 0 || !series_metadata_.help.empty();
  if ((!has_own && families_.version() == 0) || !described_.insert(chart).second) return;
  const std::string_view metric = chart.Get(kNameLabel);
  if (auto metadata = has_own ? CheckMetadata(metric, series_metadata_) : families_.Find(metric)) {
    batch_bytes_ += metadata->help.size();
    batch_.descriptions.push_back({chart, *std::move(metadata)});
  }
}

void RequestWriter::AddSeries(SeriesName name) {
  batch_bytes_ += sizeof(name) + name.chart.packed().size() + name.dimension.packed().size();
  series_index_ = static_cast<uint32_t>(batch_.series.size());
  batch_.series.push_back(std::move(name));
}

bool RequestWriter::HasSeriesWithoutSample() const {
  std::vector<bool> has_sample(batch_.series.size());
  for (const WriteBatch::Entry& sample : batch_.samples) has_sample[sample.series] = true;
  for (const auto& [series, index] : of_kind_)
    has_sample[series.first] = has_sample[series.first] || has_sample[index];
  return std::ranges::count(has_sample, false) > 0;
}

absl::Status RequestWriter::Flush() {
  // The store ignores the metadata of a chart that it lacks, and creates a chart only for a sample.
  const bool describes = !batch_.descriptions.empty();
  may_have_lost_descriptions_ |= describes && HasSeriesWithoutSample();
  if (!batch_.samples.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const WriteResult result, sink_.Write(batch_, kOrigin));
    may_have_lost_descriptions_ |= describes && result.total_refused() > 0;
    const std::array refused{
        result.total_refused() - result.refused_histograms - result.refused_exemplars,
        result.refused_histograms, result.refused_exemplars};
    for (size_t kind = 0; kind < refused.size(); ++kind)
      report_.written.at(kind) += added_.at(kind) - refused.at(kind);
    report_.refused += result.total_refused();
    if (report_.refusals.empty()) report_.refusals = ListRefusals(batch_, result);
  }
  batch_ = {};
  added_ = {};
  of_kind_.clear();
  known_.BeginBatch();
  described_.clear();
  batch_bytes_ = 0;
  return absl::OkStatus();
}

}  // namespace gapless::child
