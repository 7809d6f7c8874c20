#include "child-svc/host/host_collector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "tests/unit/child/fake_intake.h"
#include "tests/unit/host/fake_proc.h"

namespace gapless::child {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::chrono_literals;

constexpr Millis kInterval = 10ms;
constexpr auto kPatience = 30s;

// Answers the first writes from a script, and notes their times.
class ScriptedSink : public SampleSink {
 public:
  explicit ScriptedSink(std::vector<absl::StatusOr<WriteResult>> script)
      : script_(std::move(script)) {}

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view) override {
    if (times.size() == script_.size()) return WriteResult();
    times.push_back(batch.samples.at(0).point.time);
    if (times.size() == script_.size()) done.set_value();
    return script_[times.size() - 1];
  }

  std::vector<Time> times;
  std::promise<void> done;

 private:
  std::vector<absl::StatusOr<WriteResult>> script_;
};

Millis PhaseOf(Time time) { return time.time_since_epoch() % kInterval; }

// Runs a collector to the end of the script, and returns the faults that it reported.
std::vector<std::string> Collect(const FakeProc& proc, ScriptedSink& sink) {
  std::vector<std::string> faults;
  const std::future<void> done = sink.done.get_future();
  {
    FakeIntake fake;
    LocalExporters exporters("edge", fake.filter);
    HostCollector collector(
        {proc.path(), {.interval = kInterval}}, fake.intake, exporters,
        [&](const WriteBatch& row, const RowWritten& written) {
          written(row, sink.Write(row, ""));
        },
        [&](const absl::Status& fault) { faults.push_back(MessageOf(fault)); });
    collector.Start();
    EXPECT_EQ(done.wait_for(kPatience), std::future_status::ready);
  }
  return faults;
}

TEST(HostCollector, GoesOnThroughFaultsAndReportsEachOnce) {
  const FakeProc proc;
  proc.Remove("meminfo");
  const absl::Status full = absl::UnavailableError("full");
  ScriptedSink sink({full, full, WriteResult(), full});
  EXPECT_THAT(Collect(proc, sink), ElementsAre(HasSubstr("meminfo"), "full", "full"));
  EXPECT_THAT(sink.times, Each(::testing::ResultOf(PhaseOf, 0ms)));
}

TEST(HostCollector, MovesAsideFromSamplesThatAreAlreadyStored) {
  WriteResult conflict;
  conflict.Refuse(0, RefusalCause::kConflict);
  ScriptedSink sink({conflict, WriteResult()});
  EXPECT_THAT(Collect(FakeProc(), sink), ElementsAre(HasSubstr("refused: conflict")));
  EXPECT_EQ(PhaseOf(sink.times.at(1)), 1ms);
}

TEST(Ticker, GoesOnAfterTheClockStepsBack) {
  Millis offset{0};
  std::vector<Time> stamps;
  std::promise<void> done;
  const std::future<void> finished = done.get_future();
  {
    const auto clock = [&] { return WallNow() + offset; };
    Ticker ticker({.interval = kInterval, .wall_clock = clock});
    ticker.Start([&](Time stamp) {
      stamps.push_back(stamp);
      offset = -1h;
      if (stamps.size() == 2) done.set_value();
    });
    ASSERT_EQ(finished.wait_for(kPatience), std::future_status::ready);
  }
  EXPECT_LT(stamps[1], stamps[0]);
  EXPECT_EQ(PhaseOf(stamps[1]), 1ms);
}

TEST(Ticker, CountsNoSkipsForAStepForward) {
  Millis offset{0};
  int ticks = 0;
  std::promise<void> done;
  const std::future<void> finished = done.get_future();
  const Instant began = MonotonicNow();
  Ticker ticker({.interval = kInterval, .wall_clock = [&] { return WallNow() + offset; }});
  ticker.Start([&](Time) {
    offset = 24h;
    if (++ticks == 2) done.set_value();
  });
  ASSERT_EQ(finished.wait_for(kPatience), std::future_status::ready);
  EXPECT_LE(ticker.skipped(), (MonotonicNow() - began) / kInterval + 1);
}

TEST(Ticker, StopsWithoutWaitingForTheNextTick) {
  std::promise<void> polled;
  int clock_reads = 0;
  const auto clock = [&] {
    if (++clock_reads == 2) polled.set_value();
    return FromUnixMillis(1);
  };
  const std::future<void> waiting = polled.get_future();
  Ticker ticker({.interval = 2 * kPatience, .wall_clock = clock});
  ticker.Start([](Time) {});
  ASSERT_EQ(waiting.wait_for(kPatience), std::future_status::ready);
  const std::future<void> stopped = std::async(std::launch::async, [&] { ticker.Stop(); });
  EXPECT_EQ(stopped.wait_for(kPatience), std::future_status::ready);
}

}  // namespace
}  // namespace gapless::child
