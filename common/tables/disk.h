#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/tables/tables.h"

namespace gapless::tables {

// Where a store lives: a data directory, or memory in the simulator.
class Disk {
 public:
  struct Opened {
    std::unique_ptr<Tables> tables;
    // Set when the tables can only be read.
    absl::Status write_fault;
    // That is by the operator's wish, and for good.
    bool is_read_only = false;
  };

  virtual ~Disk() = default;

  // The tables of an earlier call must be closed. DataLoss calls for Salvage.
  virtual absl::StatusOr<Opened> Open() = 0;

  // Whether writes would succeed now. After a failed write, a disk may open for reading alone
  // until it has said so, which spares the store futile reopens.
  virtual bool AcceptsWrites() = 0;

  // Safe from any thread.
  virtual uint64_t UsedBytes() = 0;
  // On the volume, if that is known.
  virtual std::optional<uint64_t> FreeBytes() { return std::nullopt; }

  // The store's limits lie outside the tables, since the cap decides how those are opened. Reading
  // gives nothing if there are none.
  virtual std::string ReadLimits() = 0;
  virtual absl::Status SaveLimits(std::string_view bytes) = 0;
  // Sizes buffers and files for this cap, from the next Open on.
  virtual void FitTo(uint64_t /*max_disk_bytes*/) {}

  // Tables::Diagnose, for tables that are closed.
  virtual Diagnosis Diagnose(const absl::Status& /*cause*/) { return Diagnosis::kNeedsSalvage; }

  // Replaces damaged tables by what can be read of them, with a Damage record that says what could
  // not. The tables must be closed. `has_originals` says that some samples exist nowhere else.
  virtual absl::Status Salvage(bool /*has_originals*/) { return absl::OkStatus(); }

  // A salvage keeps the tables that it replaces as an archive, which does not count as used.
  // This gives one that can be read whole again, as a disk that is only read, or else null. It
  // gives each at most once, until another of its files comes back.
  struct MendedArchive {
    std::unique_ptr<Disk> disk;
    bool is_latest = false;
  };
  virtual MendedArchive FindMendedArchive() { return {}; }
  // Removes the one that it gave last.
  virtual void RemoveMendedArchive() {}
  // Removes those that were made no later than `until`, and returns whether there were any.
  virtual bool RemoveArchives(Time /*until*/) { return false; }

  // Writes a copy of the store to `directory`. `copy_tables` is Tables::Backup. The tables cannot
  // be reopened while that runs, so a disk lets it write where that is quick.
  using CopyTables = absl::FunctionRef<absl::Status(const std::filesystem::path&)>;
  virtual absl::Status Backup(const std::filesystem::path& directory, CopyTables copy_tables) {
    return copy_tables(directory);
  }

  // A reserve is space that is held back, because removing data from a full disk takes some.
  virtual void KeepReserve() {}
  virtual void ReleaseReserve() {}
};

}  // namespace gapless::tables
