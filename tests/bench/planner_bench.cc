#include "common/base/status.h"
#include "common/replication/receive/planner.h"
#include "common/replication/send/request_queue.h"
#include "common/store/store.h"
#include "tests/bench/report.h"
#include "tests/bench/tool/data_set.h"
#include "tests/support/store/memory_disk.h"

// The arguments are the number of charts, and the steps that each of them lacks.
namespace gapless {
namespace {

constexpr Millis kStep = std::chrono::hours(2);

// Asks for all that is lacking, as a parent does when a child connects.
void PlanRequests(benchmark::State& state) {
  const size_t charts = state.range(0);
  const size_t steps = state.range(1);
  MemoryDisk disk;
  const auto store = store::Store::Open(disk, {"hub", [] { return 1; }}).value();
  store::WriteTxn transaction = store->Write().value();
  store::ChildStore& child = transaction.FindOrAdd("edge");
  for (size_t i = 0; i < charts; ++i) {
    store::Part& part = child.AddPart(ParseLabels(absl::StrCat("chart_", i)), nullptr, 0);
    child.replica().SetBinding(part, store::Binding{.remote_id = part.id()});
    Ledger ledger;
    if (steps > 0) ledger.Add({Time(), Time(kStep * steps)}, {});
    child.SetLedger(part, std::move(ledger));
  }
  while (state.KeepRunning()) {
    replication::Planner planner(child, kStep, /*streams_all=*/true);
    planner.Start();
    size_t requests = 0;
    while (planner.Next().value()) ++requests;
    GAPLESS_CHECK(requests == charts * steps);
  }
  ReportTimeEach(state, "chart", charts);
}

// The child's side: requests are merged as they come, and served earliest first.
void QueueRequests(benchmark::State& state) {
  const int64_t charts = state.range(0);
  const int64_t steps = state.range(1);
  while (state.KeepRunning()) {
    replication::RequestQueue queue;
    for (int64_t i = 0; i < charts * steps; ++i) {
      const Time after(kStep * (i / charts));
      queue.Add({static_cast<PartId>(i % charts), {after, after + kStep}, after + kStep});
    }
    while (!queue.empty()) {
      const replication::Request first = queue.front();
      queue.Trim(first.part, {first.range.after, first.range.after + kStep});
    }
  }
  ReportTimeEach(state, "request", charts * steps);
}

BENCHMARK(PlanRequests)->Args({1000, 8})->Args({30, 168})->Args({50'000, 1})->Args({50'000, 0});
BENCHMARK(QueueRequests)->Args({1000, 8})->Args({30, 168});

}  // namespace
}  // namespace gapless
