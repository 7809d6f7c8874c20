#include <gtest/gtest.h>

#include <thread>

#include "common/admin/lists.h"
#include "tests/support/cluster/cluster.h"
#include "tests/support/parts.h"

namespace gapless::server {
namespace {

// The store's lock serves waiters in turn, so a writer that comes after the list began gets in
// before the list's last chart only if the list lets go on its way.
TEST(ListGapsTest, LetsWritersInWhileItWalksAHealthyCatalog) {
  constexpr int kCharts = 5000;
  const TimeRange range{FromUnixMillis(9), FromUnixMillis(10)};
  Cluster cluster;
  Machine& machine = cluster.Add("edge");
  machine.Start();
  std::vector<Datum> data;
  data.reserve(kCharts);
  for (int i = 0; i < kCharts; ++i) data.push_back({"chart" + std::to_string(i), 0, range.before});
  ASSERT_TRUE(machine.Write(data).ok());

  v1::ListGapsResponse response;
  std::optional<store::WriteTxn> gate = machine.store().Write().value();
  std::jthread lister([&] { EXPECT_TRUE(admin::ListGaps(machine.store(), {}, response).ok()); });
  std::this_thread::sleep_for(Millis(50));
  std::jthread writer([&] {
    store::WriteTxn transaction = machine.store().Write().value();
    store::ChildStore& child = *transaction.Find("edge");
    child.EditLedger(*PartsOf(child).back(), range,
                     [&](Ledger& ledger) { ledger.MarkAbsent(range, GapReason::kDamaged); });
    EXPECT_TRUE(transaction.Commit().ok());
  });
  // Until the writer is known to wait, which no call can tell.
  std::this_thread::sleep_for(Millis(500));
  gate.reset();
  lister.join();
  EXPECT_EQ(response.gaps_size(), 1);
}

}  // namespace

}  // namespace gapless::server
