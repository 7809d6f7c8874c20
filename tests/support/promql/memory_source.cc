#include "tests/support/promql/memory_source.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless::promql::script {
namespace {

absl::Status TakeTurns(const std::vector<std::vector<Column>>& pieces, Batch::Take take) {
  size_t turns = 0;
  for (const std::vector<Column>& of_series : pieces) turns = std::max(turns, of_series.size());
  for (size_t turn = 0; turn < turns; ++turn) {
    for (size_t series = 0; series < pieces.size(); ++series) {
      if (turn < pieces[series].size()) GAPLESS_RETURN_IF_ERROR(take(series, pieces[series][turn]));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void MemorySource::Add(const Load& load) {
  for (const auto& [labels, values] : load.series) {
    Time time;
    for (const std::optional<Value>& value : values) {
      if (value) {
        series_[labels][time] = value->histogram
                                    ? payloads_.Add(PayloadOf(value->histogram->Stored()))
                                    : ToBits(value->number);
      }
      time += load.interval;
    }
  }
}

std::vector<Column> MemorySource::PiecesOf(const std::map<Time, uint64_t>& samples,
                                           const Windows& windows) const {
  std::vector<Column> pieces;
  const auto is_wanted = [&](auto sample) {
    return sample != samples.end() &&
           windows.Overlaps(TimeRange::Closed(sample->first, sample->first));
  };
  for (auto sample = samples.begin(); sample != samples.end(); ++sample) {
    const auto [time, bits] = *sample;
    const bool is_float = payloads_.Find(bits).empty();
    if (portions_.exact && !is_wanted(sample) && (is_float || !is_wanted(std::next(sample))))
      continue;
    if (pieces.empty() || pieces.back().points.size() == portions_.samples_per_piece ||
        (bits != kStaleMarkerBits && is_float != pieces.back().payloads.empty())) {
      pieces.emplace_back();
    }
    pieces.back().points.push_back({time, bits});
    pieces.back().payloads.Add(payloads_, bits);
  }
  return pieces;
}

absl::StatusOr<std::vector<Batch>> MemorySource::Select(const Selector& selector,
                                                        const Windows& windows, size_t max_series) {
  std::vector<Batch> batches;
  std::vector<std::vector<std::vector<Column>>> pieces;  // By batch and series.
  size_t chosen = 0;
  for (const auto& [labels, samples] : series_) {
    if (!selector.Matches(labels.Get(kChildLabel), labels, labels)) continue;
    std::vector<Column> of_series = PiecesOf(samples, windows);
    if (of_series.empty()) continue;
    if (chosen == max_series) return absl::ResourceExhaustedError("too many series are chosen");
    if (chosen++ % portions_.series_per_batch == 0) {
      batches.emplace_back();
      pieces.emplace_back();
    }
    batches.back().series.push_back(labels);
    pieces.back().push_back(std::move(of_series));
  }
  for (auto next = pieces.begin(); Batch & batch : batches) {
    batch.read = [own = std::move(*next++)](Batch::Take take) { return TakeTurns(own, take); };
  }
  return batches;
}

}  // namespace gapless::promql::script
