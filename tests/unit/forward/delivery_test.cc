#include "parent-svc/forward/delivery.h"

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <random>
#include <set>

#include "common/base/clock.h"

namespace gapless::forward {
namespace {

using Key = std::pair<std::string, int64_t>;  // A child, and a row from 1 on.

// The receiver drops a whole request for one bad sample, as Prometheus does, unless it
// `keeps_rest_`.
class DeliveryTest : public testing::Test, private ReceiverClient {
 protected:
  // Delivers until nothing is left queued. Series are told apart by their child.
  void Deliver(int series, int rows, int first_row = 1) {
    std::vector<SeriesRun> runs;
    for (int i = 0; i < series; ++i) {
      runs.push_back({{std::to_string(i)}});
      for (int row = first_row; row < first_row + rows; ++row) {
        runs.back().points.push_back({epoch_ + Millis(row)});
      }
    }
    for (; !runs.empty(); ++turns_) {
      const auto lacking = delivery_.Deliver(runs).value();
      for (size_t i = 0; i < runs.size(); ++i) {
        std::erase_if(runs[i].points,
                      [&](Point point) { return !Note(runs[i].series, point, lacking[i]); });
      }
      std::erase_if(runs, [](const SeriesRun& run) { return run.points.empty(); });
    }
  }

  size_t request_size() const {
    return state_.stats().request_samples.at(Raw(replication::Lane::kBackfill));
  }

  std::function<bool(const Key&)> is_bad_ = [](const Key&) { return false; };
  std::function<int(size_t samples)> fault_ = [](size_t) { return 0; };
  int code_ = 400;
  bool keeps_rest_ = false;
  bool demands_order_ = false;
  Millis latency_{1};
  Millis retry_after_{0};
  Time epoch_ = WallNow();

  Instant now_;
  size_t requests_ = 0;
  size_t turns_ = 0;
  std::set<Key> taken_;
  std::map<Key, std::string> refused_;

 private:
  // Returns whether the point is queued.
  bool Note(const SeriesKey& series, Point point, const std::vector<Span>& spans) {
    for (const Span& span : spans) {
      if (!span.range.Contains(point.time)) continue;
      if (span.state == Span::State::kQueued) return true;
      refused_[{series.child, (point.time - epoch_).count()}] = span.reason;
    }
    return false;
  }

  bool IsRefused(const Key& key) const {
    const auto later = taken_.upper_bound(key);
    return is_bad_(key) || (demands_order_ && later != taken_.end() && later->first == key.first);
  }

  absl::StatusOr<Answer> Post(const prompb::WriteRequest& request) override {
    ++requests_;
    now_ += latency_;
    std::vector<Key> keys;
    std::set<std::string> all_series;
    for (const auto& series : request.timeseries()) {
      EXPECT_TRUE(all_series.insert(series.labels(0).value()).second);
      for (const auto& sample : series.samples()) {
        keys.emplace_back(series.labels(0).value(), sample.timestamp() - ToUnixMillis(epoch_));
      }
      EXPECT_TRUE(std::is_sorted(keys.end() - series.samples_size(), keys.end()));
    }
    if (const int code = fault_(keys.size())) return Answer{code, "fault", retry_after_};
    const int code = std::ranges::any_of(keys, is_bad_) ? code_ : 400;
    const bool has_bad = std::erase_if(keys, [&](const Key& key) { return IsRefused(key); }) > 0;
    if (!has_bad || keeps_rest_) taken_.insert(keys.begin(), keys.end());
    return has_bad ? Answer{code, "bad"} : Answer{204};
  }

  absl::Status Pause(Millis pause) override {
    now_ += pause;
    return now_ < Instant(std::chrono::hours(24)) ? absl::OkStatus() : absl::CancelledError("");
  }

  Instant Now() const override { return now_; }

  ReceiverState state_{"url"};
  Delivery delivery_{*this, state_, {}, replication::Lane::kBackfill};
};

class EachCodeTest : public DeliveryTest, public testing::WithParamInterface<int> {
 protected:
  EachCodeTest() { code_ = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(Codes, EachCodeTest, testing::Values(400, 409, 413, 422, 429, 500, 503));

TEST_P(EachCodeTest, OneBadSampleCostsOnlyItself) {
  is_bad_ = [](const Key& key) { return key == Key("7", 333); };
  Deliver(10, 1000);
  EXPECT_EQ(refused_, (std::map<Key, std::string>{{{"7", 333}, "bad"}}));
  EXPECT_EQ(taken_.size(), 9999);
  EXPECT_LT(requests_, 80);
  EXPECT_EQ(request_size(), kMaxRequestSamples);
}

TEST_P(EachCodeTest, RequestsShrinkToWhatIsTakenAndGrowAgain) {
  fault_ = [&](size_t samples) { return samples > 70 ? code_ : 0; };
  Deliver(3, 1000);
  EXPECT_EQ(taken_.size(), 3000);
  EXPECT_TRUE(refused_.empty());
  EXPECT_LT(requests_, 120);

  fault_ = [](size_t) { return 0; };
  Deliver(3, 10000, 1001);
  EXPECT_GT(request_size(), 700);
}

TEST_P(EachCodeTest, AnOutageAtAnyRequestSetsNothingAside) {
  for (int round = 0; round < 5; ++round) {
    const Instant end = now_ + std::chrono::seconds(10);
    const size_t start = requests_ + round;
    fault_ = [&](size_t) { return requests_ > start && now_ < end ? code_ : 0; };
    Deliver(4, 10000, 1 + round * 10000);
  }
  EXPECT_EQ(taken_.size(), 200000);
  EXPECT_TRUE(refused_.empty());
  EXPECT_EQ(request_size(), kMaxRequestSamples);
}

TEST_P(EachCodeTest, WhatAReceiverHasKeptOfARefusedRequestIsNotSetAside) {
  keeps_rest_ = demands_order_ = true;
  is_bad_ = [](const Key& key) { return key.first.ends_with('3'); };
  Deliver(50, 100);
  EXPECT_EQ(taken_.size(), 4500);
  EXPECT_EQ(refused_.size(), 500);
}

TEST_F(DeliveryTest, AReceiverThatTakesOnlyEmptyRequestsIsAtFault) {
  for (const int code : {429, 500, 503}) {
    const Instant end = now_ + std::chrono::minutes(5);
    fault_ = [&](size_t samples) { return samples > 0 && now_ < end ? code : 0; };
    Deliver(5, 10, code * 10);
  }
  EXPECT_EQ(taken_.size(), 150);
  EXPECT_TRUE(refused_.empty());
}

TEST_F(DeliveryTest, OldSamplesThatGet500AreSetAsideEvenIfNothingWasEverTaken) {
  epoch_ -= std::chrono::days(20);
  code_ = 500;
  is_bad_ = [](const Key&) { return true; };
  Deliver(2, 10);
  EXPECT_EQ(refused_.size(), 20);
}

TEST_F(DeliveryTest, NothingIsSentBeforeARetryAfterHasPassed) {
  retry_after_ = std::chrono::seconds(20);
  std::vector<Instant> times;
  fault_ = [&](size_t) {
    times.push_back(now_);
    return times.size() == 1 ? 429 : 0;
  };
  Deliver(2, 10);
  EXPECT_GE(times.at(1) - times.at(0), retry_after_);
}

TEST_F(DeliveryTest, FindsWhereTheTooOldSamplesEndInFewRequests) {
  is_bad_ = [](const Key& key) { return key.second <= 6001; };
  Deliver(1, 10000);
  EXPECT_EQ(refused_.size(), 6001);
  EXPECT_EQ(taken_.size(), 3999);
  EXPECT_LT(requests_, 150);
}

TEST_F(DeliveryTest, AReceiverThatDemandsOrderMissesAtMostAsMuchAgainAsItRefuses) {
  demands_order_ = true;
  is_bad_ = [](const Key& key) { return key.second <= 100; };
  Deliver(1, 1000);
  EXPECT_GE(taken_.size(), 800);
  EXPECT_EQ(taken_.size() + refused_.size(), 1000);
}

TEST_F(DeliveryTest, ALongSearchTakesTurnsAndStillEnds) {
  latency_ = Millis(400);
  is_bad_ = [](const Key& key) { return std::stoi(key.first) % 2 == 0; };
  Deliver(200, 1);
  EXPECT_EQ(taken_.size(), 100);
  EXPECT_EQ(refused_.size(), 100);
  EXPECT_GT(turns_, 10);
}

TEST_F(DeliveryTest, EachSampleIsTakenOrSetAsideWhateverTheReceiverDoes) {
  std::minstd_rand random(1);
  const std::array codes{400, 409, 413, 429, 500, 503};
  constexpr int kRounds = 200;
  for (int round = 0; round < kRounds; ++round) {
    code_ = codes.at(random() % codes.size());
    keeps_rest_ = random() % 2 == 0;
    demands_order_ = random() % 2 == 0;
    latency_ = Millis(random() % 300);
    const size_t limit = 1 + random() % 200;
    const int64_t period = 2 + static_cast<int64_t>(random() % 40);
    is_bad_ = [&](const Key& key) { return (key.second + std::stoi(key.first)) % period == 0; };
    fault_ = [&](size_t samples) {
      return samples > limit || random() % 20 == 0 ? codes.at(random() % codes.size()) : 0;
    };
    Deliver(6, 20, 1 + round * 20);
  }
  for (const auto& [key, reason] : refused_) taken_.insert(key);
  EXPECT_EQ(taken_.size(), 6 * 20 * kRounds);
}

}  // namespace
}  // namespace gapless::forward
