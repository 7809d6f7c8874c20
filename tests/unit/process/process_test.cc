#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "common/base/log.h"
#include "common/base/units.h"
#include "common/process/process_stats.h"
#include "common/process/shutdown.h"

namespace gapless::process {
namespace {

[[noreturn]] void StopOn(int signal, Millis deadline, bool hang) {
  const ShutdownSignal shutdown(deadline);
  kill(getpid(), SIGPIPE);
  kill(getpid(), signal);
  LogInfo("stopping", {{"signal", shutdown.Wait()}});
  if (hang) pause();
  _exit(0);
}

TEST(ShutdownDeathTest, ASignalAllowsACleanStop) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(StopOn(SIGTERM, kStopDeadline, false), testing::ExitedWithCode(0), "SIGTERM");
  EXPECT_EXIT(StopOn(SIGINT, kStopDeadline, false), testing::ExitedWithCode(0), "SIGINT");
}

[[noreturn]] void StopFromAnEarlyHangup() {
  DeferHangups();
  kill(getpid(), SIGHUP);
  LogInfo("stopping", {{"signal", ShutdownSignal().Wait([] { kill(getpid(), SIGINT); })}});
  _exit(0);
}

TEST(ShutdownDeathTest, AHangupIsPassedOnAndStopsNothing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(StopFromAnEarlyHangup(), testing::ExitedWithCode(0), "SIGINT");
}

TEST(ShutdownDeathTest, AStopThatHangsIsCutShort) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(StopOn(SIGTERM, Millis(10), true), testing::ExitedWithCode(1), "took too long");
}

[[noreturn]] void HangAfterGrace(Millis grace, bool signals_twice) {
  const ShutdownSignal shutdown(Millis(10), grace);
  kill(getpid(), SIGTERM);
  shutdown.Wait();
  if (signals_twice && shutdown.Pause(Millis(50))) kill(getpid(), SIGINT);
  while (true) pause();
}

TEST(ShutdownDeathTest, TheDeadlineRunsFromTheEndOfTheGraceOrASecondSignal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(HangAfterGrace(Millis(50), false), testing::ExitedWithCode(1), "took too long");
  EXPECT_EXIT(HangAfterGrace(std::chrono::days(1), true), testing::ExitedWithCode(1), "too long");
}

TEST(ProcessStats, FollowWhatTheProcessUses) {
  const auto before = ReadProcessStats();
  const std::string memory(64 * kMiB, 'x');
  const std::ifstream file("/proc/self/stat");
  const auto after = ReadProcessStats();
  ASSERT_TRUE(before.ok() && after.ok());
  EXPECT_EQ(memory.find('y'), std::string::npos);
  EXPECT_GT(after->anonymous_bytes, before->anonymous_bytes + 32 * kMiB);
  EXPECT_GE(after->resident_bytes, after->anonymous_bytes);
  EXPECT_GT(after->cpu_seconds, before->cpu_seconds);
  EXPECT_EQ(after->open_fds, before->open_fds + 1);
  EXPECT_GT(after->max_fds, after->open_fds);
  EXPECT_EQ(after->start_time_seconds, before->start_time_seconds);
  EXPECT_NEAR(after->start_time_seconds, static_cast<double>(std::time(nullptr)), 600);
}

}  // namespace
}  // namespace gapless::process
