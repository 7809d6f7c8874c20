#include "common/query_api/query_queue.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

#include "common/query_api/failure.h"
#include "common/query_api/job.h"

namespace gapless::query_api {
namespace {

absl::Status Fine() { return absl::OkStatus(); }

// Its one turn is taken until Release.
class QueryQueueTest : public testing::Test {
 protected:
  QueryQueueTest() {
    threads_.emplace_back([this] {
      const auto hold = [this] {
        released_.wait();
        return Fine();
      };
      EXPECT_TRUE(queue_.Run("busy", Fine, hold).ok());
    });
    while (queue_.usage().running == 0) std::this_thread::yield();
  }

  void Enqueue(const std::string& caller, const std::string& name) {
    const size_t before = queue_.usage().waiting;
    threads_.emplace_back([=, this] {
      const auto note = [&] {
        order_.push_back(name);
        return Fine();
      };
      EXPECT_TRUE(queue_.Run(caller, Fine, note).ok());
    });
    while (queue_.usage().waiting == before) std::this_thread::yield();
  }

  void Release() {
    released_.count_down();
    threads_.clear();
    EXPECT_EQ(queue_.usage().running + queue_.usage().waiting, 0);
  }

  QueryQueue queue_{{.running = 1, .waiting = 5, .waiting_of_one_caller = 3}};
  std::latch released_{1};
  std::vector<std::string> order_;
  std::vector<std::jthread> threads_;
};

TEST_F(QueryQueueTest, CallersTakeTurnsAndNoneCanFillIt) {
  for (const char* name : {"busy 1", "busy 2", "busy 3"}) Enqueue("busy", name);
  EXPECT_TRUE(absl::IsUnavailable(queue_.Run("busy", Fine, Fine)));
  for (const char* name : {"other 1", "other 2"}) Enqueue("other", name);
  EXPECT_TRUE(absl::IsUnavailable(queue_.Run("third", Fine, Fine)));
  Release();
  EXPECT_THAT(order_, testing::ElementsAre("other 1", "busy 1", "other 2", "busy 2", "busy 3"));
}

TEST_F(QueryQueueTest, OneThatGivesUpLeavesItsPlace) {
  const auto time_out = [] { return absl::DeadlineExceededError("late"); };
  EXPECT_EQ(queue_.Run("other", time_out, Fine), time_out());
  Enqueue("other", "next");
  Release();
  EXPECT_THAT(order_, testing::ElementsAre("next"));
}

TEST(Job, TellsWhyItGotNoMemory) {
  query::ReadMemory memory({.one_read = 1000, .other_reads = 100, .wait = Millis(300)});
  const std::atomic<bool> is_stopping = false;
  const auto failure_of = [&](const Caller& caller, size_t bytes) {
    return FailureOf(Job(caller, std::chrono::hours(1), memory, is_stopping).Reserve(bytes)).type;
  };
  Job large({}, std::chrono::hours(1), memory, is_stopping);
  ASSERT_TRUE(large.Reserve(1000).ok());
  EXPECT_EQ(failure_of({}, 1001), "execution");
  EXPECT_EQ(failure_of({}, 500), "unavailable");
  EXPECT_EQ(failure_of({.timeout = Millis(1)}, 500), "timeout");
  EXPECT_EQ(failure_of({.has_gone = [] { return true; }}, 500), "canceled");
}

}  // namespace
}  // namespace gapless::query_api
