#include "child-svc/otlp/export.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "child-svc/input/proto_fields.h"
#include "child-svc/otlp/attributes.h"
#include "child-svc/otlp/names.h"
#include "child-svc/otlp/points.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::child::otlp {
namespace {

constexpr std::string_view kTargetInfo = "target_info";
// Half of how far PromQL looks back, so that a join finds target_info at the time of any point.
constexpr Millis kTargetInfoPeriod = std::chrono::seconds(150);
// What a series costs beside its labels, so that short ones count toward the limit too.
constexpr size_t kSeriesOverheadBytes = 64;

// The numbers are those of the fields of Metric.
enum class DataKind : uint8_t {
  kNone = 0,
  kGauge = 5,
  kSum = 7,
  kHistogram = 9,
  kExponential = 10,
  kSummary = 11,
};

// In these three, `fault` is why none of the points within can be stored.
struct Resource {
  absl::Status fault;
  std::string job;
  std::string instance;
  absl::StatusOr<Attributes> others = Attributes();
  // When target_info needs a sample: at the first point of each period, and at the last point.
  std::map<int64_t, Time> first_by_period;
  Time last;
};
struct Scope {
  absl::Status fault;
  Attributes attributes;
};
struct Metric {
  absl::Status fault;
  std::string_view given_name;
  std::string name;
  Metadata metadata;
  DataKind kind = DataKind::kNone;
  std::string_view data;
};

Resource ResourceOf(std::string_view message) {
  Resource resource;
  std::string service_namespace;
  for (ProtoFields field(message); field.Next(Bytes(1));) {
    const std::string_view key = BytesIn(field.bytes(), 1);
    std::string* const identity = key == "service.name"          ? &resource.job
                                  : key == "service.namespace"   ? &service_namespace
                                  : key == "service.instance.id" ? &resource.instance
                                                                 : nullptr;
    if (identity != nullptr) {
      absl::StatusOr<std::string> value = ValueText(field.bytes());
      resource.fault.Update(value.status());
      *identity = std::move(value).value_or("");
    } else if (resource.others.ok()) {
      const absl::Status added = resource.others->AddMessage(field.bytes());
      if (!added.ok()) resource.others = added;
    }
  }
  if (!resource.job.empty() && !service_namespace.empty()) {
    resource.job.insert(0, service_namespace + "/");
  }
  return resource;
}

absl::Status AddScopeLabels(std::string_view scope_metrics, Attributes& attributes) {
  const std::string_view scope = BytesIn(scope_metrics, 1);
  const std::map<std::string, std::string_view> own{
      {"otel_scope_name", BytesIn(scope, 1)},
      {"otel_scope_version", BytesIn(scope, 2)},
      {"otel_scope_schema_url", BytesIn(scope_metrics, 3)}};
  for (const auto& [name, value] : own) {
    if (!value.empty()) GAPLESS_RETURN_IF_ERROR(attributes.Add(name, std::string(value)));
  }
  for (ProtoFields field(scope); field.Next(Bytes(3));) {
    std::string key = absl::StrCat("otel_scope_", ToAbsl(BytesIn(field.bytes(), 1)));
    if (own.contains(LabelName(key))) continue;
    GAPLESS_ASSIGN_OR_RETURN(std::string value, ValueText(field.bytes()));
    GAPLESS_RETURN_IF_ERROR(attributes.Add(std::move(key), std::move(value)));
  }
  return absl::OkStatus();
}

// A collector that has scraped a metric notes the types that OTLP lacks.
MetricType TypeOfGauge(std::string_view metric) {
  for (ProtoFields field(metric); field.Next(Bytes(12));) {
    if (BytesIn(field.bytes(), 1) != "prometheus.type") continue;
    const std::string hint = ValueText(field.bytes()).value_or("");
    if (hint == "unknown") return MetricType::kUnknown;
    if (hint == "info") return MetricType::kInfo;
    if (hint == "stateset") return MetricType::kStateSet;
  }
  return MetricType::kGauge;
}

// To add up deltas, the child would have to know of each whether it has counted it, and whether one
// is missing before it. A sender that retries, gives up or restarts does not tell.
absl::Status CheckTemporality(std::string_view data) {
  switch (NumberIn(data, Varint(2))) {
    case 1:
      return absl::InvalidArgumentError(
          "delta temporality is not supported; set "
          "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=cumulative");
    case 2:
      return absl::OkStatus();
    default:
      return absl::InvalidArgumentError("the aggregation temporality is not set");
  }
}

Metric MetricOf(std::string_view message) {
  using enum DataKind;
  Metric metric{.given_name = BytesIn(message, 1)};
  for (ProtoFields field(message); field.Next();) {
    for (const DataKind kind : {kGauge, kSum, kHistogram, kExponential, kSummary}) {
      if (field.key() != Bytes(Raw(kind))) continue;
      metric.kind = kind;
      metric.data = field.bytes();
    }
  }
  if (metric.kind != kGauge && metric.kind != kSummary)
    metric.fault = CheckTemporality(metric.data);

  TypeSuffix suffix = metric.kind == kGauge ? TypeSuffix::kRatioIfUnitless : TypeSuffix::kNone;
  if (metric.kind == kSum && NumberIn(metric.data, Varint(3)) != 0) {
    metric.metadata.type = MetricType::kCounter;
    suffix = TypeSuffix::kTotal;
  } else if (metric.kind == kSum || metric.kind == kGauge) {
    metric.metadata.type = TypeOfGauge(message);
  } else {
    metric.metadata.type = metric.kind == kSummary ? MetricType::kSummary : MetricType::kHistogram;
  }
  metric.metadata.help = CutHelp(BytesIn(message, 2));
  metric.name = MetricName(metric.given_name, BytesIn(message, 3), suffix);
  if (metric.name.empty() || metric.name.size() > kMaxLabelBytes) {
    metric.fault = absl::InvalidArgumentError(absl::StrCat(
        "a metric's name needs an ASCII letter or digit, and at most ", kMaxLabelBytes, " bytes"));
  }
  return metric;
}

const PointLayout& LayoutOf(DataKind kind) {
  switch (kind) {
    case DataKind::kHistogram:
      return kHistogramPoint;
    case DataKind::kExponential:
      return kExponentialPoint;
    case DataKind::kSummary:
      return kSummaryPoint;
    default:
      return kNumberPoint;
  }
}

std::string PlaceText(double place) {
  if (std::isinf(place)) return place > 0 ? "+Inf" : "-Inf";
  return DecimalText(place);
}

// The labels that the series of one point share.
class PointLabels {
 public:
  // `step_label` is "le", "quantile" or empty. The arguments must outlive this object.
  PointLabels(Attributes& attributes, const Resource& resource, std::string_view step_label,
              std::string_view child)
      : labels_(attributes.ToLabels()), step_label_(step_label), child_(child) {
    for (const Label own : {Label{kJobLabel, resource.job}, {kInstanceLabel, resource.instance}}) {
      if (own.value.empty()) continue;
      MakeRoomFor(own);
      labels_.push_back(own);
    }
    MakeRoomFor({step_label, ""});
  }

  absl::StatusOr<SeriesName> Name(std::string_view metric, std::string_view step = "") {
    all_.assign({{kNameLabel, metric}});
    all_.insert(all_.end(), labels_.begin(), labels_.end());
    if (!step.empty()) all_.push_back({step_label_, step});
    return SeriesName::From(all_, child_);
  }

 private:
  // Overwriting an attribute would merge series that differ in it, so it is renamed as in a scrape.
  void MakeRoomFor(Label own) {
    const auto attribute = std::ranges::find(labels_, own.name, &Label::name);
    if (attribute == labels_.end()) return;
    if (attribute->value == own.value) {
      labels_.erase(attribute);
    } else {
      attribute->name = exported_names_.emplace_back(FreeExportedName(own.name, labels_));
    }
  }

  std::vector<Label> labels_;
  const std::string_view step_label_;
  const std::string_view child_;
  std::deque<std::string> exported_names_;
  std::vector<Label> all_;
};

// Walks one export from its resources down to its points. A point is stored whole or not at all.
class ExportWalk {
 public:
  ExportWalk(const Intake& intake, size_t max_spelled_bytes)
      : child_(intake.child), max_spelled_bytes_(max_spelled_bytes), writer_(intake) {}

  absl::StatusOr<PartialSuccess> Write(std::string_view request) {
    for (ProtoFields field(request); !writer_.has_failed() && field.Next(Bytes(1));) {
      AddResource(field.bytes());
    }
    return writer_.Finish();
  }

 private:
  void AddResource(std::string_view resource_metrics) {
    resource_ = ResourceOf(BytesIn(resource_metrics, 1));
    for (ProtoFields scope(resource_metrics); scope.Next(Bytes(2));) {
      scope_ = {};
      scope_.fault = AddScopeLabels(scope.bytes(), scope_.attributes);
      for (ProtoFields metric(scope.bytes()); metric.Next(Bytes(2));) AddMetric(metric.bytes());
    }
    if (const absl::Status added = AddTargetInfo(); !added.ok()) writer_.Warn(kTargetInfo, added);
  }

  void AddMetric(std::string_view message) {
    metric_ = MetricOf(message);
    if (metric_.kind == DataKind::kNone) {
      return writer_.Warn(metric_.given_name,
                          absl::InvalidArgumentError("a metric has no data of a known kind"));
    }
    if (!IsValidUtf8(metric_.metadata.help)) {
      metric_.metadata.help = {};
      writer_.Warn(metric_.given_name,
                   absl::InvalidArgumentError("a description is not valid UTF-8"));
    }
    for (ProtoFields point(metric_.data); !writer_.has_failed() && point.Next(Bytes(1));) {
      ++point_number_;
      const absl::Status added = AddPoint(point.bytes());
      if (!added.ok()) writer_.Reject(metric_.given_name, added);
    }
  }

  absl::Status AddPoint(std::string_view point) {
    for (const absl::Status* fault : {&resource_.fault, &scope_.fault, &metric_.fault}) {
      GAPLESS_RETURN_IF_ERROR(*fault);
    }
    GAPLESS_ASSIGN_OR_RETURN(time_, TimeOf(point));
    // The first series is paid for before its labels are copied, since the point may be rejected.
    GAPLESS_RETURN_IF_ERROR(Spell(1, scope_.attributes));
    const PointLayout& layout = LayoutOf(metric_.kind);
    Attributes attributes = scope_.attributes;
    GAPLESS_RETURN_IF_ERROR(attributes.AddAll(point, layout.attributes));
    has_ended_ = HasNoValue(point, layout);
    if (metric_.kind == DataKind::kHistogram || metric_.kind == DataKind::kSummary) {
      GAPLESS_RETURN_IF_ERROR(AddDistribution(point, attributes));
    } else {
      GAPLESS_RETURN_IF_ERROR(AddSingleSeries(point, attributes));
    }
    if (has_ended_) return absl::OkStatus();
    const int64_t period = time_.time_since_epoch() / kTargetInfoPeriod;
    Time& first = resource_.first_by_period.try_emplace(period, time_).first->second;
    first = std::min(first, time_);
    resource_.last = std::max(resource_.last, time_);
    return absl::OkStatus();
  }

  absl::Status AddSingleSeries(std::string_view point, Attributes& attributes) {
    GAPLESS_ASSIGN_OR_RETURN(const SeriesName name,
                             PointLabels(attributes, resource_, "", child_).Name(metric_.name));
    if (metric_.kind == DataKind::kExponential) {
      std::optional<Histogram> histogram;
      if (!has_ended_) {
        GAPLESS_ASSIGN_OR_RETURN(histogram, NativeHistogramOf(point));
      }
      writer_.AddHistogram(point_number_, name, metric_.metadata, time_,
                           histogram ? &*histogram : nullptr);
    } else {
      const absl::StatusOr<uint64_t> bits = NumberOf(point);
      if (!has_ended_) GAPLESS_RETURN_IF_ERROR(bits.status());
      AddSample(name, bits.value_or(0));
    }
    writer_.AddExemplars(name, ExemplarsOf(point));
    return absl::OkStatus();
  }

  absl::Status AddDistribution(std::string_view point, Attributes& attributes) {
    const bool is_summary = metric_.kind == DataKind::kSummary;
    GAPLESS_ASSIGN_OR_RETURN(const Distribution values,
                             is_summary ? SummaryOf(point) : ClassicHistogramOf(point));
    GAPLESS_RETURN_IF_ERROR(Spell(values.steps.size() + 1, attributes));
    PointLabels labels(attributes, resource_, is_summary ? "quantile" : "le", child_);
    std::vector<std::string> places;
    places.reserve(values.steps.size());
    std::string longest;
    for (const Distribution::Step& step : values.steps) {
      places.push_back(PlaceText(step.place));
      if (places.back().size() > longest.size()) longest = places.back();
    }
    // No series of the point has more or longer labels, so none can fail after this one.
    const std::string bucket_name = metric_.name + "_bucket";
    GAPLESS_RETURN_IF_ERROR(labels.Name(bucket_name, longest).status());

    std::vector<std::vector<TimedExemplar>> by_step(values.steps.size());
    for (TimedExemplar& timed : ExemplarsOf(point)) {
      const auto step = std::ranges::lower_bound(values.steps, FromBits(timed.exemplar.bits), {},
                                                 &Distribution::Step::place);
      by_step.at(step - values.steps.begin()).push_back(std::move(timed));
    }
    for (size_t i = 0; i < values.steps.size(); ++i) {
      const SeriesName name =
          labels.Name(is_summary ? metric_.name : bucket_name, places[i]).value();
      AddSample(name, values.steps[i].bits);
      writer_.AddExemplars(name, by_step[i]);
    }
    AddSample(labels.Name(metric_.name + "_count").value(), values.count);
    if (values.sum || has_ended_) {
      AddSample(labels.Name(metric_.name + "_sum").value(), values.sum.value_or(0));
    }
    return absl::OkStatus();
  }

  void AddSample(SeriesName name, uint64_t bits) {
    writer_.Add(point_number_, std::move(name), metric_.metadata,
                {time_, has_ended_ ? kStaleMarkerBits : bits});
  }

  // In order of time. Prometheus has exemplars only for counters and histograms.
  std::vector<TimedExemplar> ExemplarsOf(std::string_view point) {
    std::vector<TimedExemplar> all;
    const MetricType type = metric_.metadata.type;
    if (has_ended_ || (type != MetricType::kCounter && type != MetricType::kHistogram)) return all;
    for (ProtoFields field(point); field.Next(Bytes(LayoutOf(metric_.kind).exemplars));) {
      absl::StatusOr<TimedExemplar> exemplar =
          all.size() < kMaxExemplarsOfPoint
              ? ExemplarOf(field.bytes(), time_)
              : absl::InvalidArgumentError(absl::StrCat(
                    "a point has more exemplars than the limit of ", kMaxExemplarsOfPoint));
      if (exemplar.ok()) {
        all.push_back(*std::move(exemplar));
      } else {
        writer_.Warn(metric_.given_name, exemplar.status());
      }
    }
    std::ranges::stable_sort(all, {}, &TimedExemplar::time);
    return all;
  }

  // Without a job or an instance, nothing could be joined with it.
  absl::Status AddTargetInfo() {
    if (resource_.first_by_period.empty()) return absl::OkStatus();
    if (resource_.job.empty() && resource_.instance.empty()) return absl::OkStatus();
    GAPLESS_ASSIGN_OR_RETURN(Attributes attributes, std::move(resource_.others));
    if (attributes.bytes() == 0) return absl::OkStatus();
    GAPLESS_RETURN_IF_ERROR(Spell(resource_.first_by_period.size(), attributes));
    GAPLESS_ASSIGN_OR_RETURN(const SeriesName name,
                             PointLabels(attributes, resource_, "", child_).Name(kTargetInfo));
    const Metadata metadata{MetricType::kInfo, "The attributes of a resource."};
    const auto add = [&](Time time) {
      writer_.Add(PointWriter::kNoPoint, name, metadata, {time, ToBits(1)});
    };
    for (const auto& [period, first] : resource_.first_by_period) add(first);
    if (resource_.last != resource_.first_by_period.rbegin()->second) add(resource_.last);
    return absl::OkStatus();
  }

  // Counts the labels of so many series toward the export's limit.
  absl::Status Spell(size_t series, const Attributes& attributes) {
    spelled_bytes_ += series * (kSeriesOverheadBytes + metric_.name.size() + resource_.job.size() +
                                resource_.instance.size() + attributes.bytes());
    if (spelled_bytes_ <= max_spelled_bytes_) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("the labels of all series are past the limit of ",
                     FormatSize(max_spelled_bytes_), "; send smaller batches"));
  }

  const std::string_view child_;
  const size_t max_spelled_bytes_;
  PointWriter writer_;
  size_t spelled_bytes_ = 0;

  // Where the walk is.
  Resource resource_;
  Scope scope_;
  Metric metric_;
  PointWriter::PointNumber point_number_ = PointWriter::kNoPoint;
  Time time_;
  bool has_ended_ = false;
};

}  // namespace

absl::StatusOr<PartialSuccess> WriteExport(const Intake& intake, std::string_view message,
                                           size_t max_spelled_bytes) {
  try {
    absl::StatusOr<PartialSuccess> result = ExportWalk(intake, max_spelled_bytes).Write(message);
    // Senders drop an export on most other codes.
    if (!result.ok()) return absl::UnavailableError(result.status().message());
    return result;
  } catch (const protozero::exception& damage) {
    return absl::InvalidArgumentError(
        absl::StrCat("the body is not an ExportMetricsServiceRequest: ", damage.what()));
  }
}

}  // namespace gapless::child::otlp
