#include <gmock/gmock.h>

#include <numeric>

#include "parent-svc/status_page/child_view.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::status_page {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

class SilencesTest : public testing::Test {
 protected:
  // Each in seconds, added up over the charts.
  struct Totals {
    double held = 0;
    double silent = 0;
    double unchecked = 0;
    bool is_checking = false;
  };

  Totals Ask(TimeRange range) {
    const auto detail =
        DescribeChild(rig_.store(), survey_, {}, kChild, range, 100, kStart).value();
    const auto total = [&](const auto& columns) {
      return std::accumulate(columns.begin(), columns.end(), 0.0) / columns.size() *
             std::chrono::duration<double>(range.length()).count();
    };
    const page::v1::Timeline& timeline = detail.timeline();
    return {total(timeline.held()), total(timeline.silent()), total(timeline.unchecked()),
            timeline.is_checking()};
  }

  Totals Settled(TimeRange range = {kStart, kStart + hours(48)}) {
    for (int i = 0; i < 10'000; ++i) {
      if (const Totals totals = Ask(range); !totals.is_checking) return totals;
    }
    ADD_FAILURE() << "the survey never ends";
    return {};
  }

  void Write(int dimension, const std::vector<Millis>& times, uint64_t bits = ToBits(1)) {
    std::vector<std::pair<Place, uint64_t>> samples;
    samples.reserve(times.size());
    for (const Millis time : times) samples.push_back({{"m0", dimension, kStart + time}, bits});
    ASSERT_OK(rig_.Write(ToBatch(samples)).status());
  }

  static std::vector<Millis> Every(Millis interval, Millis first, Millis last) {
    std::vector<Millis> times;
    for (Millis time = first; time <= last; time += interval) times.push_back(time);
    return times;
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
  SilenceSurvey survey_{Millis(0)};  // One turn for each request.
};

TEST_F(SilencesTest, ALongHistoryIsReadInPiecesAndOnlyOnce) {
  const Rows before{.metrics = 1, .dimensions = 4, .count = 30'000};
  const Rows after{
      .metrics = 1, .dimensions = 4, .after = before.last() + minutes(11), .count = 30'000};
  rig_.Add(before);
  rig_.Add(after);
  rig_.Seal();
  const TimeRange range{kStart, after.last()};
  const Totals first = Ask(range);
  EXPECT_TRUE(first.is_checking);
  EXPECT_GT(first.unchecked, 30'000);
  EXPECT_LT(first.held, 30'000) << "what was not read is not called held";

  const Totals all = Settled(range);
  EXPECT_NEAR(all.silent, 661, 0.1);
  EXPECT_NEAR(all.held, 59'998, 0.1);
  EXPECT_EQ(all.unchecked, 0);
  EXPECT_FALSE(Ask(range).is_checking);
}

TEST_F(SilencesTest, ASilenceShowsWhereverTheRangeCutsItAndGoesWhenItIsFilled) {
  Write(0, Every(seconds(1), seconds(1), minutes(10)));
  Write(0, Every(seconds(1), hours(5), hours(5) + minutes(10)));
  EXPECT_NEAR(Settled({kStart + hours(2), kStart + hours(3)}).silent, 3600, 0.1);
  EXPECT_NEAR(Settled({kStart, kStart + minutes(15)}).silent, 300, 0.1);
  EXPECT_NEAR(Settled().silent, 290 * 60, 0.1);
  rig_.Seal();
  Write(0, Every(seconds(1), minutes(10) + seconds(1), hours(4)));
  EXPECT_NEAR(Settled().silent, 3600, 0.1);
}

TEST_F(SilencesTest, SlowAndStaggeredSeriesAreNotSilentBetweenTheirSamples) {
  for (int i = 0; i < 8; ++i) Write(i, Every(hours(1), hours(1) + Millis(i), hours(30)));
  rig_.Seal();
  EXPECT_NEAR(Settled({kStart + minutes(610), kStart + minutes(615)}).held, 300, 0.1);
  for (int hour = 31; hour < 34; ++hour) {
    Write(0, {hours(hour)});
    const Totals totals = Settled();
    EXPECT_EQ(totals.silent, 0);
    EXPECT_NEAR(totals.held, (hour - 1) * 3600, 0.1);
  }
}

TEST_F(SilencesTest, AWideChartIsSilentOnlyWhileAllOfItsPartsAre) {
  rig_.Add({.metrics = 1, .dimensions = 130, .count = 60});
  rig_.Add({.metrics = 1, .dimensions = 1, .after = kStart + seconds(600), .count = 60});
  EXPECT_NEAR(Settled().silent, 541, 0.1);
  Write(129, Every(seconds(1), seconds(61), seconds(300)));
  EXPECT_NEAR(Settled().silent, 301, 0.1);
}

TEST_F(SilencesTest, AStaleMarkerBeginsASilence) {
  Write(0, Every(seconds(10), seconds(10), seconds(100)));
  Write(0, {seconds(110)}, kStaleMarkerBits);
  Write(0, Every(seconds(10), seconds(120), seconds(200)));
  EXPECT_NEAR(Settled().silent, 10, 0.1);
}

TEST_F(SilencesTest, MoreSilencesThanAreKeptStayUncheckedUntilTheRangeIsShorter) {
  std::vector<Millis> times = Every(seconds(1), seconds(1), hours(8));
  std::erase_if(times, [](Millis time) { return time % seconds(10) == seconds(5); });
  Write(0, times);
  EXPECT_GT(Settled().unchecked, 3600);
  const Totals last_hour = Settled({kStart + hours(7), kStart + hours(8)});
  EXPECT_EQ(last_hour.unchecked, 0);
  EXPECT_NEAR(last_hour.silent, 720, 1);
}

}  // namespace
}  // namespace gapless::status_page
