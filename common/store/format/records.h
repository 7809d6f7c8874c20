#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codec/frame.h"
#include "common/store/catalog/catalog.h"
#include "common/store/child_state.h"
#include "common/store/repair/damage.h"
#include "common/store/store_state.h"

// The values of the state table. Decoding fails with DataLoss.
namespace gapless {

void StageIdentity(StoreState& store_state);
absl::Status DecodeIdentity(std::string_view bytes, StoreState& store_state);

// Also sets the tables' footnote to the footprints.
void StageCounters(StoreState& store_state);
absl::Status DecodeCounters(std::string_view bytes, StoreState& store_state);
absl::StatusOr<Footprints> DecodeFootprints(std::string_view bytes);

std::string EncodeChild(const ChildState& state);
absl::StatusOr<ChildState> DecodeChild(std::string_view bytes);

std::string EncodeProgress(const Progress& progress);
absl::StatusOr<Progress> DecodeProgress(std::string_view bytes);

std::string EncodeDefinition(const Part& part);
// Adds the part to `catalog`.
absl::Status DecodeDefinition(std::string_view bytes, PartId id, Catalog& catalog);

std::string EncodePartState(const Part& part);
// Returns the range of the part's head at the time, which the log rebuilds.
absl::StatusOr<TimeRange> DecodePartState(std::string_view bytes, Part& part, ChildStore& child);

struct NameBackup {
  std::string name;
  bool is_replica = false;
};

std::string EncodeNameBackup(const NameBackup& name_backup);
absl::StatusOr<NameBackup> DecodeNameBackup(std::string_view bytes);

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
