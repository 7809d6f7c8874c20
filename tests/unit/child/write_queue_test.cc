#include "child-svc/collection/write_queue.h"

#include <gmock/gmock.h>

#include <future>

namespace gapless::child {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

// A queue whose first write lasts until the test releases it.
class WriteQueueTest : public testing::Test {
 protected:
  void Stall(size_t max_bytes) {
    queue_.emplace(WriteQueue::Options{2, max_bytes},
                   [this](std::span<const WriteQueue::Rows> all) {
                     std::vector<size_t>& sizes = writes_.emplace_back();
                     for (const WriteQueue::Rows& rows : all)
                       sizes.push_back(rows.batch.samples.size());
                     if (writes_.size() == 1) {
                       stalled_.set_value();
                       released_.get_future().wait();
                     }
                     return std::vector<absl::StatusOr<WriteResult>>(all.size(), WriteResult());
                   });
    Push(0, 0);
    stalled_.get_future().wait();
  }

  void Push(size_t collector, int time, size_t series = 1) {
    const WriteBatch row{.series = std::vector<SeriesName>(series),
                         .samples = {{0, {FromUnixMillis(time)}}}};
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

TEST_F(WriteQueueTest, AtItsLimitItTakesOneRowOfEachCollector) {
  Stall(1);
  Push(0, 1);
  Push(1, 10);
  const std::future<void> pushed = std::async(std::launch::async, [&] { Push(0, 2); });
  EXPECT_EQ(pushed.wait_for(50ms), std::future_status::timeout);
  released_.set_value();
  pushed.wait();
  queue_.reset();
  EXPECT_THAT(heard_, ElementsAre(0, 1, 10, 2));
}

}  // namespace
}  // namespace gapless::child
