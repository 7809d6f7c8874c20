#include "tests/simulation/simulation.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tests/support/same.h"

namespace gapless {
namespace {

constexpr int kMaxReportedSeeds = 20;

// Names the seed in hand if the process dies of it.
class LastWords {
 public:
  explicit LastWords(uint64_t seed) {
    words = "GAPLESS_SEEDS=" + std::to_string(seed) + " crashed\n";
    for (const int signal : kSignals) std::signal(signal, Say);
  }
  ~LastWords() {
    for (const int signal : kSignals) std::signal(signal, SIG_DFL);
  }

 private:
  static constexpr std::array kSignals{SIGABRT, SIGSEGV};

  static void Say(int signal) {
    std::ignore = write(STDERR_FILENO, words.data(), words.size());
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }

  static inline std::string words;
};

// The test's own reads of a store throw when they fail.
absl::Status RunToTheEnd(Simulation& simulation) {
  try {
    return simulation.Run();
  } catch (const absl::BadStatusOrAccess& failure) {
    return failure.status();
  }
}

// GAPLESS_SEEDS is FIRST-LAST, or one seed, whose failure then comes with its transcript.
TEST(Simulation, KeepsItsPromisesUnderEverySeed) {
  const char* variable = std::getenv("GAPLESS_SEEDS");
  const std::vector<std::string> ends =
      absl::StrSplit(variable == nullptr ? "1-1000" : variable, '-');
  uint64_t first = 0;
  uint64_t last = 0;
  ASSERT_TRUE(absl::SimpleAtoi(ends.front(), &first) && absl::SimpleAtoi(ends.back(), &last) &&
              first <= last)
      << "GAPLESS_SEEDS must be a seed, or FIRST-LAST";

  int failures = 0;
  for (uint64_t seed = first; seed <= last && failures < kMaxReportedSeeds; ++seed) {
    const LastWords last_words(seed);
    Simulation simulation(seed, /*keeps_transcript=*/first == last);
    const absl::Status verdict = RunToTheEnd(simulation);
    if (verdict.ok()) continue;
    ++failures;
    ADD_FAILURE() << simulation.transcript() << "GAPLESS_SEEDS=" << seed << ": "
                  << verdict.message();
  }
}

TEST(Simulation, ASeedReplaysItsRun) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Simulation once(seed, /*keeps_transcript=*/true);
    Simulation again(seed, /*keeps_transcript=*/true);
    EXPECT_EQ(once.Run(), again.Run());
    EXPECT_TRUE(Same(once.transcript(), again.transcript())) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gapless
