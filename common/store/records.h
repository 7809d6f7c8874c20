#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codec/frame.h"
#include "common/store/catalog.h"
#include "common/store/damage.h"
#include "common/store/journal.h"
#include "common/store/retention_clock.h"
#include "common/store/source_state.h"

// The values of the state table. Decoding fails with DataLoss.
namespace gapless {

void StageIdentity(Journal& journal);
absl::Status DecodeIdentity(std::string_view bytes, Journal& journal);

// Also sets the tables' footnote to the footprints.
void StageClock(Journal& journal);
absl::Status DecodeClock(std::string_view bytes, Journal& journal);
absl::StatusOr<Footprints> DecodeFootprints(std::string_view bytes);

std::string EncodeSource(const SourceState& state);
absl::StatusOr<SourceState> DecodeSource(std::string_view bytes);

std::string EncodeProgress(const Progress& progress);
absl::StatusOr<Progress> DecodeProgress(std::string_view bytes);

std::string EncodeDefinition(const Chart& chart);
// Adds the chart to `catalog`.
absl::Status DecodeDefinition(std::string_view bytes, ChartId id, Catalog& catalog);

std::string EncodeChartState(const Chart& chart);
// Returns the range of the chart's head at the time, which the log rebuilds.
absl::StatusOr<TimeRange> DecodeChartState(std::string_view bytes, Chart& chart, Source& source);

struct Nameplate {
  std::string name;
  bool is_replica = false;
};

std::string EncodeNameplate(const Nameplate& nameplate);
absl::StatusOr<Nameplate> DecodeNameplate(std::string_view bytes);

std::string EncodeRetentionClock(const RetentionClock& clock);
absl::StatusOr<RetentionClock> DecodeRetentionClock(std::string_view bytes);

std::string EncodeDamage(const Damage& damage);
// Adds to `damage`.
absl::Status DecodeDamage(std::string_view bytes, Damage& damage);

std::string EncodeRepairs(const Repairs& repairs);
absl::StatusOr<Repairs> DecodeRepairs(std::string_view bytes);

struct LogRecord {
  std::vector<Sample> samples;
  bool streamed = false;
};

std::string EncodeLog(std::span<const Sample> samples, bool streamed, FrameEncoder& encoder);
absl::StatusOr<LogRecord> DecodeLog(std::string_view bytes, FrameDecoder& decoder);

}  // namespace gapless
