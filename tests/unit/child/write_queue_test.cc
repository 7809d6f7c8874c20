#include "child-svc/collection/write_queue.h"

#include <gmock/gmock.h>

#include <array>
#include <future>
#include <memory>
#include <string>

namespace gapless::child {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

// A queue whose first write lasts until the test releases it.
class WriteQueueTest : public testing::Test {
 protected:
  void Stall(size_t max_bytes) {
    queue_.emplace(WriteQueue::Options{max_bytes}, [this](std::span<const WriteQueue::Rows> all) {
      std::vector<size_t>& sizes = writes_.emplace_back();
      for (const WriteQueue::Rows& rows : all) sizes.push_back(rows.batch.samples.size());
      if (writes_.size() == 1) {
        stalled_.set_value();
        released_.get_future().wait();
      }
      return std::vector<absl::StatusOr<WriteResult>>(all.size(), WriteResult());
    });
    for (int i = 0; i < 2; ++i) queue_->AddCollector(/*is_awaited=*/true);
    Push(0, 0);
    stalled_.get_future().wait();
  }

  void Push(size_t collector, int time, size_t series = 1) {
    const WriteBatch row{.series = std::vector<SeriesName>(series),
                         .samples = {{0, {FromUnixMillis(time)}}}};
    queue_->AwaitRoomFor(collector);
    queue_->Push(collector, row,
                 [this, time](const auto&, const auto&) { heard_.push_back(time); });
  }

  std::promise<void> stalled_;
  std::promise<void> released_;
  std::vector<std::vector<size_t>> writes_;  // The samples of each batch.
  std::vector<int> heard_;
  std::optional<WriteQueue> queue_;
};

TEST_F(WriteQueueTest, RowsThatGatherDuringAStallShareOneWriteEvenAtTheStop) {
  Stall(1 << 20);
  Push(0, 1);
  Push(1, 10);
  Push(0, 2);
  Push(0, 3, /*series=*/2);
  Push(0, 4);
  released_.set_value();
  queue_.reset();
  EXPECT_THAT(writes_, ElementsAre(ElementsAre(1), ElementsAre(2, 1, 1, 1)));
  EXPECT_THAT(heard_, ElementsAre(0, 1, 2, 10, 3, 4));
}

TEST_F(WriteQueueTest, ALongStallGivesSmallBatchesWhoseNamesCountOnce) {
  Stall(4 << 20);
  const std::string value(8000, 'x');
  WriteBatch row{.series = std::vector(200, SeriesName{Labels().With({"a", value}), {}})};
  row.samples.resize(16'000);
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(queue_->HasRoomFor(0));
    queue_->Push(0, row, [](const auto&, const auto&) {});
  }
  released_.set_value();
  queue_.reset();
  EXPECT_THAT(writes_, ElementsAre(ElementsAre(1), ElementsAre(32'000, 32'000, 16'000)));
}

TEST_F(WriteQueueTest, AtItsLimitItTakesOneRowOfEachCollector) {
  Stall(1);
  Push(0, 1);
  EXPECT_FALSE(queue_->HasRoomFor(0));
  EXPECT_TRUE(queue_->HasRoomFor(1));
  Push(1, 10);
  const std::future<void> pushed = std::async(std::launch::async, [&] { Push(0, 2); });
  EXPECT_EQ(pushed.wait_for(50ms), std::future_status::timeout);
  released_.set_value();
  pushed.wait();
  queue_.reset();
  EXPECT_THAT(heard_, ElementsAre(0, 1, 10, 2));
}

// Collectors number their versions alike, and pass their batches on to each other.
TEST(WriteQueue, EachRowKeepsItsOwnSeriesAndPayloads) {
  std::vector<std::string> seen;
  WriteQueue queue({1 << 20}, [&](std::span<const WriteQueue::Rows> all) {
    for (const WriteQueue::Rows& rows : all) {
      for (const auto& [series, point] : rows.batch.samples) {
        seen.push_back(std::string(rows.batch.series.at(series).chart.Get("a")) +
                       std::string(rows.batch.payloads.Find(point.bits)));
      }
    }
    return std::vector<absl::StatusOr<WriteResult>>(all.size(), WriteResult());
  });
  const std::array collectors{queue.AddCollector(false), queue.AddCollector(false)};
  std::vector<std::string> pushed;
  for (int turn = 0; turn < 200; ++turn) {
    const size_t collector = collectors.at(turn / 4 % 2);
    WriteBatch row{.series = {{Labels().With({"a", std::to_string(collector)})}},
                   .series_version = 1};
    const auto written = std::make_shared<std::promise<void>>();
    for (const bool is_last : {false, true}) {
      const std::string payload = "p" + std::to_string(pushed.size());
      pushed.push_back(std::to_string(collector) + payload);
      row.ClearSamples();
      row.samples.push_back({0, {Time(), row.payloads.Add(payload)}});
      queue.Push(collector, row, [written, is_last](const auto&, const auto&) {
        if (is_last) written->set_value();
      });
    }
    written->get_future().wait();
  }
  EXPECT_EQ(seen, pushed);
}

}  // namespace
}  // namespace gapless::child
