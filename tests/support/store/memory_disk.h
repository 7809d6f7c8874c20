#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/tables/disk.h"

namespace gapless {

// A disk in memory. Copying it is a backup, and assigning to it a restore or a wipe.
class MemoryDisk final : public tables::Disk {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;
  using Keys = std::set<std::string, std::less<>>;

  enum class Outcome : uint8_t { kSynced, kFailedAndLost, kFailedButKept };

  absl::StatusOr<Opened> Open() override;
  bool AcceptsWrites() override { return true; }
  uint64_t UsedBytes() override;
  tables::Diagnosis Diagnose(const absl::Status& cause) override;
  std::string ReadLimits() override { return limits; }
  absl::Status SaveLimits(std::string_view bytes) override {
    limits = bytes;
    return absl::OkStatus();
  }

  // To edit a table, which is first copied if a cursor or another disk shares it.
  Map& table(tables::Table table);
  std::shared_ptr<const Map> Share(tables::Table table) const {
    return tables_.at(static_cast<size_t>(table));
  }

  // Erases `count` keys of a table from its `first` on, and records that as a salvage would.
  void Damage(tables::Table table, size_t first, size_t count);
  // Turns the unreadable keys into holes.
  void SkipUnreadable();

  std::string limits;
  // Keys of the block table at which a cursor fails, as at a bad sector, while `reads_fail`.
  Keys unreadable;
  bool reads_fail = true;
  // Left by unreadable keys that were skipped, until the store has recorded them.
  std::vector<tables::KeyRange> holes;
  // Asked before each write, if set.
  std::function<Outcome()> next_write;

 private:
  // Returns the hole.
  tables::KeyRange Erase(tables::Table table, Map::iterator begin, Map::iterator end);

  std::array<std::shared_ptr<Map>, 2> tables_{std::make_shared<Map>(), std::make_shared<Map>()};
};

}  // namespace gapless
