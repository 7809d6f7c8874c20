#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/model/write_batch.h"
#include "common/query/sample_text.h"

namespace gapless::child {

// A series as the export writes it, without the `child` label.
inline std::string TextOf(const SeriesName& name) {
  std::vector<Label> labels = OutgoingLabels(name.chart, name.dimension, "");
  std::erase(labels, Label{kChildLabel, ""});
  return query::SeriesPrefix(labels);
}

// Keeps samples as exported lines. Like a store, it refuses conflicts and old times.
class FakeSink : public SampleSink {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view) override {
    if (before_write) before_write();
    if (!failure.ok()) return failure;
    batch_sizes.push_back(batch.samples.size());
    WriteResult result;
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      const auto& [series, point] = batch.samples[i];
      const std::string name = TextOf(batch.series.at(series));
      const auto [held, is_new] = bits_.try_emplace({name, point.time}, point.bits);
      if (point.time < oldest) {
        result.Refuse(i, RefusalCause::kTooOld);
      } else if (is_new) {
        ++result.stored;
        query::AppendSampleLine(name, point, text);
        if (point.bits == kStaleMarkerBits) ended.push_back(name);
      } else if (held->second == point.bits) {
        ++result.duplicates;
      } else {
        result.Refuse(i, RefusalCause::kConflict);
      }
    }
    for (const auto& description : batch.descriptions) {
      metadata[std::string(description.chart.Get(kNameLabel))] = description.metadata;
    }
    return result;
  }

  std::function<void()> before_write;
  absl::Status failure;
  Time oldest;
  std::string text;
  std::vector<std::string> ended;  // By a stale marker.
  std::vector<size_t> batch_sizes;
  std::map<std::string, Metadata> metadata;

 private:
  std::map<std::pair<std::string, Time>, uint64_t> bits_;
};

}  // namespace gapless::child
