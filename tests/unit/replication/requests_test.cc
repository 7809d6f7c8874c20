#include <array>
#include <random>

#include "common/replication/receive/planner.h"
#include "common/replication/send/request_queue.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

Request Ask(uint32_t part, int after, int before, bool start_streaming = false) {
  return {PartId{part}, Range(after, before), FromUnixMillis(before), start_streaming};
}

RequestQueue QueueOf(std::initializer_list<Request> requests) {
  RequestQueue queue;
  for (const Request& request : requests) queue.Add(request);
  return queue;
}

std::vector<Request> Drain(RequestQueue queue) {
  std::vector<Request> requests;
  for (; !queue.empty(); queue.PopFront()) requests.push_back(queue.front());
  return requests;
}

TEST(RequestQueue, ServesTheEarliestStartOfAnyChart) {
  EXPECT_EQ(Drain(QueueOf({Ask(1, 30, 40), Ask(2, 10, 50), Ask(1, 0, 5), Ask(0, 10, 20)})),
            (std::vector{Ask(1, 0, 5), Ask(0, 10, 20), Ask(2, 10, 50), Ask(1, 30, 40)}));
}

TEST(RequestQueue, MergesWhatOverlapsOrTouches) {
  EXPECT_EQ(Drain(QueueOf({Ask(1, 0, 10), Ask(1, 20, 30, true), Ask(1, 31, 40), Ask(1, 10, 25)})),
            (std::vector{Ask(1, 0, 30, true), Ask(1, 31, 40)}));
}

TEST(RequestQueue, TrimsWhatAnAnswerCovers) {
  RequestQueue queue = QueueOf({Ask(1, 0, 10), Ask(1, 20, 40), Ask(1, 50, 60), Ask(2, 0, 10)});
  queue.Trim(PartId{1}, Range(0, 30));
  EXPECT_EQ(Drain(queue), (std::vector{Ask(2, 0, 10), Ask(1, 30, 40), Ask(1, 50, 60)}));
}

TEST(RequestQueue, KeepsACoveredRequestThatStartsStreaming) {
  RequestQueue queue = QueueOf({Ask(1, 20, 30, true)});
  queue.Trim(PartId{1}, Range(0, 30));
  EXPECT_EQ(Drain(queue), std::vector{Ask(1, 30, 30, true)});
}

TEST(NextRange, IsTheFirstRunOfMillisecondsThatAreWantedAndNotAsked) {
  constexpr int kTimes = 30;
  std::mt19937 random(1);
  const auto roll = [&](int count) { return static_cast<int>(random() % count); };
  for (int round = 0; round < 5000; ++round) {
    // Slot N is (N, N + 1].
    std::array<bool, kTimes + 1> is_open{};
    IntervalMap<Want> wanted;
    for (int spans = roll(5); spans > 0; --spans) {
      const int after = roll(kTimes);
      const int before = after + 1 + roll(kTimes - after);
      wanted.Set(Range(after, before), {static_cast<Revision>(roll(3))});
      std::fill(is_open.begin() + after, is_open.begin() + before, true);
    }
    std::vector<TimeRange> asked;
    for (int after = roll(10), before = 0; after < kTimes; after = before + roll(6)) {
      before = std::min(kTimes, after + 1 + roll(8));
      asked.push_back(Range(after, before));
      std::fill(is_open.begin() + after, is_open.begin() + before, false);
    }

    const int step = 1 + roll(6);
    std::optional<Request> expected;
    if (auto* const first = std::ranges::find(is_open, true); first != is_open.end()) {
      const int64_t after = first - is_open.begin();
      const int64_t limit = std::find(first, is_open.end(), false) - is_open.begin();
      expected = {{}, Range(after, std::min(after + step, limit)), FromUnixMillis(limit)};
    }
    ASSERT_EQ(NextRange(wanted, asked, Millis(step)), expected) << "round " << round;
  }
}

}  // namespace
}  // namespace gapless::replication
