#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using namespace std::chrono_literals;

// The parent has fifty more children, which are idle, and passes all on to one above.
class AgendaTest : public PairTest {
 protected:
  AgendaTest() {
    above_.Start();
    Connect();
    cluster_.Connect(&parent_, &above_);
    for (int i = 0; i < 50; ++i) {
      Machine& idle = cluster_.Add(absl::StrCat("idle", i));
      idle.Start();
      EXPECT_TRUE(idle.Write(Rows("m", 1, 1)).ok());
      cluster_.Connect(&idle, &parent_);
    }
    Collect(Rows("m", 1, 1));
    Settle();
  }

  Machine& above_ = cluster_.Add("above", {.offers_all_children = true});
};

TEST_F(AgendaTest, ARowVisitsNoIdleSessionAndGoesOnAtOnce) {
  // This one brings the sweep that is due by now.
  Collect(Rows("m", 2, 2));
  cluster_.RunFor(40ms);
  parent_.visited_streams.clear();
  for (int row = 3; row < 20; ++row) {
    Collect(Rows("m", row, row));
    cluster_.RunFor(40ms);
    EXPECT_EQ(above_.Read("child").size(), row);
  }
  EXPECT_EQ(parent_.visited_streams.size(), 1);
}

}  // namespace
}  // namespace gapless::replication
