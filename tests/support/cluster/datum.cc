#include "tests/support/cluster/datum.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/store/child_store.h"
#include "tests/support/parts.h"

namespace gapless {
namespace {

constexpr std::string_view kNumberLabel = "n";

Labels OneLabel(std::string_view name, std::string_view value) {
  std::array labels{Label{name, value}};
  return Labels::From(labels).value();
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Datum& datum) {
  return out << datum.metric << "{n=" << datum.number << "}@" << ToUnixMillis(datum.time);
}

Labels ChartLabels(std::string_view metric) { return OneLabel(kNameLabel, metric); }

WriteBatch ToWriteBatch(std::span<const Datum> data) {
  WriteBatch batch;
  for (const Datum& datum : data) {
    batch.samples.push_back({static_cast<uint32_t>(batch.series.size()), {datum.time, datum.bits}});
    batch.series.push_back(
        {ChartLabels(datum.metric), OneLabel(kNumberLabel, std::to_string(datum.number))});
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
      const Labels& labels = part.dimensions().at(dimension).labels;
      GAPLESS_CHECK(absl::SimpleAtoi(ToAbsl(labels.Get(kNumberLabel)), &datum.number));
      for (const Point point : points) {
        data.push_back({datum.metric, datum.number, point.time, point.bits});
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
