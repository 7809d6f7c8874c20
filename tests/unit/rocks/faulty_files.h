#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>

#include "common/rocks/rocks_disk.h"
#include "tests/support/temporary_directory.h"

namespace gapless::rocks {

// 0, unless --gtest_shuffle is given. Then each round of --gtest_repeat has another.
uint64_t SeedOfRound();

// A temporary data directory, on a file system that fails on demand.
class FaultyFiles {
 public:
  static constexpr int64_t kNever = INT64_MAX;

  FaultyFiles();
  ~FaultyFiles();

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path data() const { return root_ / "data"; }
  std::filesystem::path tables() const { return data() / "tables"; }
  std::unique_ptr<RocksDisk> Lock(RocksOptions options = {});

  // Ends a power cut. Each file keeps a random part of what it had not synced, perhaps as garbage.
  void RestorePower(std::mt19937_64& random);

  std::atomic<uint64_t> capacity_bytes = UINT64_MAX;
  std::atomic<bool> syncs_fail = false;
  // From then on, nothing changes a file.
  std::atomic<int64_t> changes_until_power_cut = kNever;

  std::atomic<uint64_t> peak_bytes = 0;
  // Each open of the database reads CURRENT.
  std::atomic<int> opens = 0;

 private:
  class File;
  class System;

  const TemporaryDirectory directory_;
  const std::filesystem::path root_ = directory_.path();
  std::unique_ptr<rocksdb::Env> env_;
  std::mutex mutex_;
  std::map<std::string, uint64_t> synced_bytes_;
};

}  // namespace gapless::rocks
