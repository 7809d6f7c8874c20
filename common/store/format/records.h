#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/store/catalog/part.h"
#include "common/store/child_state.h"
#include "common/store/format/keys.h"
#include "common/store/store_state.h"
#include "common/tables/write_buffer.h"

// The values of the state table, but for those of parts. Decoding fails with DataLoss.
namespace gapless::store {

void StageIdentity(const StoreState& store_state, tables::WriteBuffer& buffer);
absl::Status DecodeIdentity(std::string_view bytes, StoreState& store_state);

absl::StatusOr<bool> IsOfFormat1(tables::Reader& reader);

void StageCounters(const StoreState& store_state, tables::WriteBuffer& buffer);
absl::Status DecodeCounters(std::string_view bytes, StoreState& store_state);

std::string EncodeChild(const ChildState& state);
absl::StatusOr<ChildState> DecodeChild(std::string_view bytes);

std::string EncodeProgress(const Progress& progress);
absl::StatusOr<Progress> DecodeProgress(std::string_view bytes);

struct NameBackup {
  std::string name;
  bool is_replica = false;
};

std::string EncodeNameBackup(const NameBackup& name_backup);
absl::StatusOr<NameBackup> DecodeNameBackup(std::string_view bytes);

std::string EncodeRepairs(const Repairs& repairs);
absl::StatusOr<Repairs> DecodeRepairs(std::string_view bytes);

}  // namespace gapless::store
