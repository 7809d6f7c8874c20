#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/catalog/part.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

// The two values that the state table has for each part. Decoding fails with DataLoss.
namespace gapless::store {

struct SavedDefinition {
  Labels labels;
  uint32_t number = 0;
  ValueKind kind{};
  Metadata metadata;
  std::vector<Labels> dimensions;
  Revision revision{};
  bool is_priority = false;
};

std::string EncodeDefinition(const Part& part);
absl::StatusOr<SavedDefinition> DecodeDefinition(std::string_view bytes);
absl::StatusOr<SavedDefinition> ReadDefinition(tables::Reader& reader, ChildId child, PartId id);

// Named like the accessors of Part.
struct SavedPartState {
  Revision revision{};
  TimeRange extent;
  IntervalMap<Revision> changed;
  Ledger ledger;
  TimeRange sealed;
  uint64_t sealed_samples = 0;
  uint64_t sealed_bytes = 0;
  Revision sealed_revision{};
  Thinning thinning;
  WrittenSeries written;
  TimeRange head;  // As it was at the time. The log rebuilds the head.
  DimensionMask ended_dimensions = 0;
  bool has_ended = false;
  uint32_t binding_epoch = 0;
  std::optional<Binding> binding;
  std::vector<SeriesRef> bound_series;
  std::optional<Time> known_until;
  Revision known_revision{};
};

std::string EncodePartState(const Part& part, uint32_t binding_epoch);
absl::StatusOr<SavedPartState> DecodePartState(std::string_view bytes);
absl::StatusOr<SavedPartState> ReadPartState(tables::Reader& reader, ChildId child, PartId id);

}  // namespace gapless::store
