#include "common/model/history.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace gapless {
namespace {

// The trivial model of a store: each change has a number of its own.
struct Copy {
  History runs;
  std::vector<int> changes;
};

uint64_t Shared(const Copy& a, const Copy& b) {
  return Raw(
      SharedRevision(a.runs, Revision{a.changes.size()}, b.runs, Revision{b.changes.size()}));
}

TEST(SharedRevision, IsWhereTwoCopiesOfAStoreParted) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    int last_id = 0;
    // Backups, taken between and within runs. Any of them may be started, and the first is empty.
    std::vector<Copy> copies(1);
    for (int runs = 0; runs < 6; ++runs) {
      Copy copy = copies[random() % copies.size()];
      copy.runs.push_back({static_cast<RunId>(++last_id), Revision{copy.changes.size()}});
      copies.push_back(copy);
      while (random() % 3 != 0) {
        copy.changes.push_back(++last_id);
        copies.push_back(copy);
      }
    }
    for (const Copy& a : copies) {
      for (const Copy& b : copies) {
        const auto same = std::ranges::mismatch(a.changes, b.changes).in1 - a.changes.begin();
        ASSERT_EQ(Shared(a, b), same) << "round " << round;
      }
    }
  }
}

TEST(SharedRevision, NeedsOnlyOneRunInCommon) {
  const History all{{RunId{1}, Revision{0}}, {RunId{2}, Revision{5}}, {RunId{3}, Revision{9}}};
  const auto first_two = std::span(all).first(2);
  EXPECT_EQ(SharedRevision(first_two, Revision{7}, std::span(all).last(2), Revision{20}),
            Revision{7});
  EXPECT_EQ(SharedRevision(first_two, Revision{7}, std::span(all).last(1), Revision{20}),
            Revision{0});
}

TEST(HasPassed, IsFalseForWhatARestoreHasUndone) {
  const History restored{{RunId{1}, Revision{0}}, {RunId{3}, Revision{5}}};
  EXPECT_TRUE(HasPassed(restored, Revision{20}, RunId{1}, Revision{5}));
  EXPECT_FALSE(HasPassed(restored, Revision{20}, RunId{1}, Revision{6}));
  EXPECT_FALSE(HasPassed(restored, Revision{20}, RunId{2}, Revision{6}));
  EXPECT_TRUE(HasPassed(restored, Revision{20}, RunId{3}, Revision{20}));
  EXPECT_FALSE(HasPassed(restored, Revision{20}, RunId{3}, Revision{21}));
}

}  // namespace
}  // namespace gapless
