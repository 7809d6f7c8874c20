#include "tests/support/cluster/datum.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/model/exemplar.h"
#include "common/store/child_store.h"
#include "tests/support/parts.h"
#include "tests/support/payloads.h"

namespace gapless {
namespace {

constexpr std::string_view kNumberLabel = "n";

Labels OneLabel(std::string_view name, std::string_view value) {
  std::array labels{Label{name, value}};
  return Labels::From(labels).value();
}

uint64_t BitsOf(Point point, const Payloads& payloads) {
  const std::string_view payload = payloads.Find(point.bits);
  if (payload.empty()) return point.bits;
  return KindIn(payload) == ValueKind::kHistogram ? ToBits(HistogramIn(payload).sum)
                                                  : ExemplarsIn(payload).at(0).bits;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Datum& datum) {
  return out << datum.metric << "{n=" << datum.number << "}@" << ToUnixMillis(datum.time);
}

Labels ChartLabels(std::string_view metric) { return OneLabel(kNameLabel, metric); }

WriteBatch ToWriteBatch(std::span<const Datum> data) {
  WriteBatch batch;
  for (const Datum& datum : data) {
    const auto index = static_cast<uint32_t>(batch.series.size());
    SeriesName& name = batch.series.emplace_back(SeriesName{
        ChartLabels(datum.metric), OneLabel(kNumberLabel, std::to_string(datum.number))});
    if (datum.number == kHistogramNumber) {
      name = name.As(ValueKind::kHistogram);
      Histogram histogram =
          HistogramOf({{static_cast<int32_t>(datum.bits % 3), datum.bits % 100}, {5, 1}});
      histogram.sum = FromBits(datum.bits);
      GAPLESS_CHECK(batch.AddHistogram(index, datum.time, histogram).ok());
    } else if (datum.number == kExemplarNumber) {
      name = name.As(ValueKind::kExemplar);
      const std::string payload = PayloadOf(std::array{Exemplar{OneLabel("id", "7"), datum.bits}});
      batch.samples.push_back({index, {datum.time, batch.payloads.Add(payload)}});
    } else {
      batch.samples.push_back({index, {datum.time, datum.bits}});
    }
  }
  return batch;
}

std::vector<Datum> ReadData(const store::ChildStore& child, store::Part& part) {
  std::vector<Datum> data;
  Datum datum{std::string(part.chart().labels.Get(kNameLabel))};
  for (TimeRange rest = kAllTime; !rest.empty();) {
    const store::PartSlice slice = child.Read(part, rest, rest.before).value();
    const Columns columns = slice.Decode().value();
    for (const auto& [dimension, points, payloads] : columns) {
      const Labels& labels = part.dimensions()[dimension].labels;
      GAPLESS_CHECK(absl::SimpleAtoi(ToAbsl(labels.Get(kNumberLabel)), &datum.number));
      for (const Point point : points) {
        data.push_back({datum.metric, datum.number, point.time, BitsOf(point, payloads)});
      }
    }
    rest.after = slice.covered.before;
  }
  return data;
}

std::vector<Datum> ReadData(const store::ChildStore& child) {
  std::vector<Datum> data;
  for (store::Part* part : PartsOf(child)) {
    std::ranges::move(ReadData(child, *part), std::back_inserter(data));
  }
  std::ranges::sort(data);
  return data;
}

}  // namespace gapless
