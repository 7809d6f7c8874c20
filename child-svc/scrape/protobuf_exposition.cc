#include "child-svc/scrape/protobuf_exposition.h"

#include <cmath>
#include <optional>
#include <protozero/exception.hpp>
#include <protozero/varint.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "child-svc/scrape/histogram_shapes.h"
#include "child-svc/scrape/protobuf_messages.h"
#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

// Decoded, a histogram may take twenty times as much.
constexpr size_t kMaxMetricBytes = 4 * kMiB;

std::string_view TakeDelimited(std::string_view& body) {
  const char* next = body.data();
  const uint64_t length = protozero::decode_varint(&next, body.data() + body.size());
  body.remove_prefix(next - body.data());
  if (length > body.size()) throw protozero::end_of_buffer_exception();
  const std::string_view message = body.substr(0, length);
  body.remove_prefix(length);
  return message;
}

void AddProtobufFamilies(std::string_view body, FamilyTable& families) {
  exposed::Family family;
  while (!body.empty() && families.bytes() < kMaxFamilyBytesPerScrape) {
    family.Read(TakeDelimited(body));
    if (!family.type) continue;
    // In this format, the series of a gauge histogram are named as those of any other.
    const Metadata metadata{*family.type, IsValidUtf8(family.help) ? CutHelp(family.help) : ""};
    families.Set(family.name, metadata);
    if (family.type != MetricType::kGaugeHistogram) continue;
    for (const char* suffix : {"_count", "_sum"}) {
      families.Set(std::string(family.name) + suffix, metadata);
    }
  }
}

class ProtobufReader {
 public:
  explicit ProtobufReader(TargetSeries& series) : series_(series) {}

  absl::StatusOr<Exposition> Read(std::string_view body) && {
    for (std::string_view rest = body; !rest.empty();) {
      family_.Read(TakeDelimited(rest));
      GAPLESS_RETURN_IF_ERROR(AddFamily());
    }
    exposition_.add_families = [body](FamilyTable& table) { AddProtobufFamilies(body, table); };
    return std::move(exposition_);
  }

 private:
  // Which series of a metric: with what suffix, and with which `le` or `quantile`.
  struct Member {
    std::string_view suffix;
    std::string_view bound_label;
    double bound = 0;
  };

  absl::Status Note(const absl::Status& status) {
    return status.ok() ? status : exposition_.Skip(status, "metric " + Quoted(family_.name));
  }

  absl::Status AddFamily() {
    if (!family_.type) return Note(absl::InvalidArgumentError("its type is unknown"));
    type_ = *family_.type;
    const uint64_t name_hash = HashSpelling(family_.name, Raw(type_) + 2);
    exposition_.families_hash = HashSpelling(family_.help, exposition_.families_hash ^ name_hash);
    for (const std::string_view bytes : family_.metrics) {
      metric_.Read(bytes, type_);
      spelling_ = name_hash;
      for (const std::string_view label : metric_.labels)
        spelling_ = HashSpelling(label, spelling_);
      GAPLESS_RETURN_IF_ERROR(AddMetric());
    }
    return absl::OkStatus();
  }

  // This and the functions that it calls skip a bad sample themselves.
  absl::Status AddMetric() {
    if (metric_.value.size() > kMaxMetricBytes) {
      return Note(absl::InvalidArgumentError("a value is past the limit of " +
                                             FormatSize(kMaxMetricBytes)));
    }
    if (type_ == MetricType::kSummary) {
      return AddLevels(exposed::Distribution::InSummary(metric_.value), "", "quantile");
    }
    if (type_ == MetricType::kHistogram || type_ == MetricType::kGaugeHistogram) {
      return AddHistogram(exposed::Distribution::InHistogram(metric_.value));
    }
    const exposed::Scalar scalar = exposed::Scalar::In(metric_.value);
    return AddFloat({}, FromBits(scalar.bits),
                    type_ == MetricType::kCounter ? scalar.exemplar : std::nullopt);
  }

  absl::Status AddHistogram(exposed::Distribution read) {
    const HistogramSettings& settings = series_.target().histograms;
    const bool converts = settings.convert_classic_histograms_to_nhcb;
    bool keeps_classic = !converts || settings.always_scrape_classic_histograms;
    if (read.native && settings.scrape_native_histograms) {
      const bool is_extra = settings.is_native_implied && !converts;
      GAPLESS_RETURN_IF_ERROR(AddNative(Compact(*std::move(read.native)), read, is_extra));
      if (!settings.is_native_implied) {
        keeps_classic = settings.always_scrape_classic_histograms && !read.levels.empty();
      }
    } else if (converts) {
      ClassicHistogram classic{.count = read.count, .sum = read.sum};
      for (const auto& level : read.levels) classic.buckets.push_back({level.bound, level.value});
      GAPLESS_RETURN_IF_ERROR(AddNative(classic.ToNative(), read, /*is_extra=*/false));
    }
    if (!keeps_classic) return absl::OkStatus();
    if (read.levels.empty() || read.levels.back().bound != HUGE_VAL) {
      read.levels.push_back({HUGE_VAL, read.count});
    }
    return AddLevels(read, "_bucket", "le");
  }

  static absl::StatusOr<Histogram> Compact(Histogram histogram) {
    GAPLESS_ASSIGN_OR_RETURN(histogram.positive, Compacted(histogram.positive));
    GAPLESS_ASSIGN_OR_RETURN(histogram.negative, Compacted(histogram.negative));
    return histogram;
  }

  absl::Status AddNative(absl::StatusOr<Histogram> histogram, const exposed::Distribution& read,
                         bool is_extra) {
    if (!histogram.ok()) return Note(histogram.status());
    if (type_ == MetricType::kGaugeHistogram) histogram->reset_hint = ResetHint::kGauge;
    const auto labels = [&] { return LabelsOf({}); };
    const absl::Status added =
        series_.AddHistogram({spelling_, labels, metric_.time, is_extra}, *std::move(histogram));
    if (!added.ok()) return Note(added);
    std::vector<std::string_view> exemplars = read.native_exemplars;
    for (const auto& level : read.levels) {
      if (level.exemplar && read.native_exemplars.empty()) exemplars.push_back(*level.exemplar);
    }
    return AddExemplars(exemplars, /*needs_time=*/true);
  }

  absl::Status AddLevels(const exposed::Distribution& read, std::string_view suffix,
                         std::string_view bound_label) {
    GAPLESS_RETURN_IF_ERROR(AddFloat({"_count"}, read.count));
    GAPLESS_RETURN_IF_ERROR(AddFloat({"_sum"}, read.sum));
    for (const auto& [bound, value, exemplar] : read.levels) {
      GAPLESS_RETURN_IF_ERROR(AddFloat({suffix, bound_label, bound}, value, exemplar));
    }
    return absl::OkStatus();
  }

  absl::Status AddFloat(const Member& member, double value,
                        std::optional<std::string_view> exemplar = std::nullopt) {
    const auto labels = [&] { return LabelsOf(member); };
    const absl::Status added = series_.Add(
        {HashSpelling(member.suffix, spelling_ ^ ToBits(member.bound)), labels, metric_.time},
        ToBits(value));
    if (!added.ok() || !exemplar) return Note(added);
    return AddExemplars({&*exemplar, 1}, /*needs_time=*/false);
  }

  // As in Prometheus, an exemplar of a native histogram needs a time of its own.
  absl::Status AddExemplars(std::span<const std::string_view> messages, bool needs_time) {
    std::vector<ExemplarReading> exemplars;
    for (const std::string_view bytes : messages) {
      absl::StatusOr<ExemplarReading> exemplar = exposed::ExemplarIn(bytes);
      GAPLESS_RETURN_IF_ERROR(Note(exemplar.status()));
      if (exemplar.ok() && (exemplar->time || !needs_time)) {
        exemplars.push_back(*std::move(exemplar));
      }
    }
    return Note(series_.AddExemplars(exemplars));
  }

  absl::StatusOr<std::span<Label>> LabelsOf(const Member& member) {
    if (family_.name.empty() || family_.name.size() > kMaxLabelBytes) {
      return absl::InvalidArgumentError("its name is empty, or past the limit on labels");
    }
    name_.assign(family_.name).append(member.suffix);
    labels_ = {{kNameLabel, name_}};
    for (const std::string_view label : metric_.labels) labels_.push_back(exposed::LabelIn(label));
    if (!member.bound_label.empty()) {
      bound_ = FormatBound(member.bound);
      labels_.push_back({member.bound_label, bound_});
    }
    return std::span(labels_);
  }

  TargetSeries& series_;
  Exposition exposition_;
  exposed::Family family_;
  MetricType type_ = MetricType::kUnknown;
  exposed::Metric metric_;
  uint64_t spelling_ = 0;  // Of the family's name and the metric's labels.
  // These hold the result of LabelsOf.
  std::vector<Label> labels_;
  std::string name_;
  std::string bound_;
};

}  // namespace

absl::StatusOr<Exposition> ReadProtobufExposition(std::string_view body, TargetSeries& series) {
  try {
    return ProtobufReader(series).Read(body);
  } catch (const protozero::exception&) {
    return absl::DataLossError("the body is not valid protobuf, or was cut short");
  }
}

}  // namespace gapless::child
