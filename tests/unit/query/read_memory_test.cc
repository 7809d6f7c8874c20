#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "common/base/units.h"
#include "common/query/read_memory.h"

namespace gapless::query {
namespace {

// Small reads have up to 10 bytes. Large ones besides the largest have 120 together.
class ReadMemoryTest : public testing::Test {
 protected:
  std::optional<Charge> Hold(size_t bytes) {
    Charge charge{ReadAccount(memory_)};
    EXPECT_TRUE(charge.RaiseTo(bytes).ok());
    return charge;
  }

  // Returns once the charge is waiting.
  std::future<absl::Status> Queue(Charge& charge, size_t bytes) {
    const size_t before = memory_.usage().waiting;
    auto raised = std::async(std::launch::async, &Charge::RaiseTo, &charge, bytes);
    while (memory_.usage().waiting == before) {
      if (raised.wait_for(Millis(1)) == std::future_status::ready) {
        ADD_FAILURE() << "it did not wait";
        break;
      }
    }
    return raised;
  }

  ReadMemory memory_{{.one_read = 1000, .other_reads = 160}};
};

TEST_F(ReadMemoryTest, TheLargestReadNeverWaitsAndHasALimit) {
  auto largest = Hold(200);
  const auto other = Hold(120);
  EXPECT_TRUE(largest->RaiseTo(1000).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(largest->RaiseTo(1001)));
  EXPECT_EQ(memory_.usage().bytes, 1120);
}

TEST_F(ReadMemoryTest, LargeReadsGoInOrderAndSmallOnesPassThem) {
  auto largest = Hold(500);
  const auto other = Hold(50);
  Charge first{ReadAccount(memory_)};
  Charge second{ReadAccount(memory_)};
  auto first_raised = Queue(first, 100);
  auto second_raised = Queue(second, 20);
  Hold(10);
  largest.reset();
  EXPECT_TRUE(first_raised.get().ok());
  EXPECT_TRUE(second_raised.get().ok());
}

TEST_F(ReadMemoryTest, AWaitEndsWhenTheCallerGoesOrTheServiceStops) {
  const auto largest = Hold(500);
  std::atomic<bool> has_gone = false;
  Charge charge(ReadAccount(memory_, [&] { return has_gone.load(); }));
  auto raised = Queue(charge, 200);
  has_gone = true;
  EXPECT_TRUE(absl::IsCancelled(raised.get()));
  has_gone = false;
  raised = Queue(charge, 200);
  memory_.Close();
  EXPECT_TRUE(absl::IsUnavailable(raised.get()));
  EXPECT_EQ(memory_.usage().bytes, 500);
}

TEST(ReadMemory, AWaitHasALimit) {
  ReadMemory memory({.one_read = 100, .wait = Millis(1)});
  Charge largest{ReadAccount(memory)};
  ASSERT_TRUE(largest.RaiseTo(50).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(Charge(ReadAccount(memory)).RaiseTo(1)));
}

TEST_F(ReadMemoryTest, SpareMemoryIsHalfOfTheOtherReads) {
  const auto other = Hold(30);
  Charge charge{ReadAccount(memory_)};
  EXPECT_FALSE(charge.RaiseFromSpareTo(51));
  EXPECT_TRUE(charge.RaiseFromSpareTo(50));
  EXPECT_EQ(memory_.usage().bytes, 80);
}

TEST(ReadMemory, AStreamOnSpareMemoryHoldsUpNoOtherRead) {
  ReadMemory memory({.one_read = 1000, .other_reads = 160, .wait = Millis(1)});
  Charge unread{ReadAccount(memory)};
  ASSERT_TRUE(unread.RaiseFromSpareTo(80));
  std::vector<Charge> others;
  while (others.emplace_back(ReadAccount(memory)).RaiseTo(20).ok()) {
  }
  EXPECT_TRUE(others.front().RaiseTo(40).ok());
}

TEST_F(ReadMemoryTest, ReadsThatGrowAtRandomAllEndWithinTheLimit) {
  std::vector<std::jthread> readers(16);
  for (size_t seed = 0; seed < readers.size(); ++seed) {
    readers[seed] = std::jthread([this, seed] {
      std::mt19937 random(seed);
      for (int read = 0; read < 20; ++read) {
        const ReadAccount account(memory_);
        std::vector<Charge> charges;
        for (size_t steps = random() % 20; steps > 0; --steps) {
          EXPECT_TRUE(charges.emplace_back(account).RaiseTo(random() % 50).ok());
          EXPECT_LE(memory_.usage().bytes, 1160);
          std::this_thread::yield();
        }
      }
    });
  }
  readers.clear();
  EXPECT_EQ(memory_.usage().bytes, 0);
}

TEST(ReadMemory, TheLimitsFollowTheLargestAnswerAndTheMachine) {
  using Sizes = std::pair<size_t, size_t>;
  const auto sizes = [](size_t max_samples, uint64_t process_bytes) {
    const auto limits = ReadMemory::Limits::For(max_samples, process_bytes);
    return Sizes(limits.one_read, limits.other_reads);
  };
  EXPECT_EQ(sizes(5'000'000, 472 * kMiB), Sizes(80'000'000, 64 * kMiB));
  EXPECT_EQ(sizes(100, kGiB), Sizes(64 * kMiB, 64 * kMiB));
  for (const size_t max_samples : {size_t{0}, size_t{50'000'000}, SIZE_MAX}) {
    EXPECT_EQ(sizes(max_samples, 512 * kMiB), Sizes(192 * kMiB, 64 * kMiB));
  }
  EXPECT_EQ(sizes(50'000'000, 128 * kMiB), Sizes(32 * kMiB, 32 * kMiB));
}

}  // namespace
}  // namespace gapless::query
