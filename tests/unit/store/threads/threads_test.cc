#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

using namespace std::chrono_literals;

// A MemoryDisk cannot be measured during a write, so this one measures before each. Every 50th
// fails.
class FlakyDisk final : public tables::Disk {
 public:
  FlakyDisk() {
    memory_.next_write = [this] {
      used_bytes_ = memory_.UsedBytes();
      using enum MemoryDisk::Outcome;
      if (++writes_ % 50 != 0) return kSynced;
      return writes_ % 100 == 0 ? kFailedAndLost : kFailedButKept;
    };
  }

  absl::StatusOr<Opened> Open() override { return memory_.Open(); }
  bool AcceptsWrites() override { return true; }
  uint64_t UsedBytes() override { return used_bytes_; }
  std::string ReadLimits() override { return memory_.ReadLimits(); }
  absl::Status SaveLimits(std::string_view bytes) override { return memory_.SaveLimits(bytes); }

 private:
  MemoryDisk memory_;
  int writes_ = 0;
  std::atomic<uint64_t> used_bytes_ = 0;
};

TEST(StoreThreads, WritersReadersAndHousekeepingLoseNothing) {
  constexpr int kWriters = 3;
  constexpr int kBatches = 150;
  FlakyDisk disk;
  Rig rig(disk, {.retention = 1h, .max_disk_bytes = maintenance::kMinDiskCap});
  const auto rows_of = [](int writer, int batch) {
    return Rows{.prefix = "w" + std::to_string(writer), .after = kStart + 10s * batch, .count = 10};
  };
  // These expire while the others are written.
  rig.Add({.after = kStart - 1h, .count = 600});

  std::atomic<int> writing = kWriters;
  std::vector<std::jthread> threads;
  threads.reserve(kWriters + 1);
  for (int writer = 0; writer < kWriters; ++writer) {
    threads.emplace_back([&, writer] {
      for (int batch = 0; batch < kBatches;) {
        batch += rig.Write(rows_of(writer, batch).Batch()).ok() ? 1 : 0;
      }
      --writing;
    });
  }
  threads.emplace_back([&] {
    while (writing > 0) {
      EXPECT_OK(rig.TryRead().status());
      EXPECT_LT(rig.housekeeper().stats().disk_bytes, maintenance::kMinDiskCap);
    }
  });
  while (writing > 0 || rig.wall_clock < kStart + 30min) {
    rig.Tick(rig.wall_clock < kStart + 30min ? 1min : 0min);
  }
  threads.clear();

  Samples written;
  for (int i = 0; i < kWriters * kBatches; ++i) rows_of(i % kWriters, i / kWriters).AddTo(written);
  EXPECT_GT(rig.store().stats().failures, 0);
  EXPECT_TRUE(Same(rig.Read(), written));
}

}  // namespace
}  // namespace gapless::store
