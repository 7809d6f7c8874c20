#include "common/base/log.h"

#include <gmock/gmock.h>

#include "common/base/flood_gate.h"

namespace gapless::process {
namespace {

using ::testing::EndsWith;
using ::testing::MatchesRegex;

template <typename Action>
std::string Logged(LogFormat format, Action action) {
  ConfigureLog(LogLevel::kInfo, format);
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

TEST(Log, TextQuotesOnlyWhatNeedsIt) {
  const std::string log = Logged(LogFormat::kText, [] {
    LogDebug("hidden");
    LogWarn("link lost", {{"peer", "db1"}, {"reason", absl::AbortedError("a=b")}, {"tries", 3}});
  });
  EXPECT_THAT(log, MatchesRegex("time=[-0-9]+T[0-9:.]+Z level=warn msg=\"link lost\" peer=db1 "
                                "reason=\"a=b\" tries=3\n"));
}

TEST(Log, AnyBytesStayOneJsonString) {
  const std::string log = Logged(
      LogFormat::kJson, [] { LogError("odd", {{"peer", "a\"\\\n\x1b\xc2\x9b\xff\xe2 é {} %v"}}); });
  EXPECT_THAT(log, testing::StartsWith(R"({"time":")"));
  EXPECT_THAT(log, EndsWith(R"(Z","level":"error","msg":"odd",)"
                            R"("peer":"a\"\\\n\u001b\u009b\ufffd\ufffd é {} %v"})"
                            "\n"));
}

TEST(Log, LongValuesAreCutAndRepeatsHeldBack) {
  const std::string log = Logged(LogFormat::kText, [] {
    for (int i = 0; i < 5; ++i) LogInfo("long", {{"text", std::string(100'000, 'x')}});
  });
  EXPECT_LT(log.size(), 3000);
  EXPECT_THAT(log, EndsWith("x...\"\n"));
}

constexpr Instant kStart{std::chrono::hours(1)};
constexpr FloodGate::Pass kNothingHeld;

TEST(FloodGate, CountsRepeatsUntilTheIntervalHasPassed) {
  FloodGate gate;
  EXPECT_TRUE(gate.Admit("a", kStart));
  EXPECT_FALSE(gate.Admit("a", kStart));
  EXPECT_TRUE(gate.Admit("b", kStart));
  const Instant later = kStart + FloodGate::kRepeatInterval;
  EXPECT_FALSE(gate.Admit("a", later - Millis(1)));
  EXPECT_EQ(gate.Admit("a", later).value_or(kNothingHeld).suppressed, 2);
  EXPECT_FALSE(gate.Admit("a", later));
}

TEST(FloodGate, LimitsTheRateOfDifferentLines) {
  FloodGate gate;
  int passed = 0;
  for (int i = 0; i < FloodGate::kBurstLines + 7; ++i) {
    if (gate.Admit(std::to_string(i), kStart)) ++passed;
  }
  EXPECT_EQ(passed, FloodGate::kBurstLines);
  EXPECT_EQ(gate.Admit("a", kStart + FloodGate::kSteadyInterval).value_or(kNothingHeld).dropped, 7);
}

TEST(FloodGate, ForgetsTheOldestLineWhenFull) {
  FloodGate gate;
  Instant now = kStart;
  EXPECT_TRUE(gate.Admit("old", now));
  EXPECT_FALSE(gate.Admit("old", now));
  for (size_t i = 0; i < FloodGate::kMaxRemembered; ++i) {
    now += FloodGate::kSteadyInterval;
    ASSERT_TRUE(gate.Admit(std::to_string(i), now));
  }
  EXPECT_EQ(gate.Admit("old", now).value_or(FloodGate::Pass{.suppressed = 9}).suppressed, 0);
}

}  // namespace
}  // namespace gapless::process
