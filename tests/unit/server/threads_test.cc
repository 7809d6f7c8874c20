// All the threads of a child and two parents at once, for the thread sanitizer.

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <latch>
#include <thread>

#include "child-svc/store_sink.h"
#include "common/query/export.h"
#include "common/replication/receive/commands.h"
#include "common/rocks/rocks_disk.h"
#include "common/runtime/digest_exchange.h"
#include "common/runtime/thread_pool.h"
#include "common/verify/comparison.h"
#include "tests/support/cluster/datum.h"
#include "tests/support/parts.h"
#include "tests/support/temporary_directory.h"
#include "tests/unit/server/memory_call.h"

namespace gapless::server {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEdge = "edge";

// A service without its listeners.
struct Core {
  Core(runtime::ServiceKind kind, std::string name)
      : options{
            .kind = kind, .name = std::move(name), .retention = {24h}, .max_disk_bytes = 1 << 30} {
    digests.Start(replicator);
  }
  ~Core() { digests.Stop(); }

  std::vector<Datum> Read(const std::string& name = kEdge) const {
    const store::ReadView view = runner->store().Read().value();
    const store::ChildStore* child = view.Find(name);
    return child == nullptr ? std::vector<Datum>() : ReadData(*child);
  }

  absl::StatusOr<verify::Comparison> Verify() {
    const auto remote = digests.Connect(kEdge, [] { return false; });
    if (!remote.ok()) return remote.status();
    return verify::Compare(runner->store(), **remote, {kEdge}, {.repair = true});
  }

  void ResyncAll() const {
    store::WriteTxn transaction = runner->store().Write().value();
    store::ChildStore* child = transaction.Find(kEdge);
    if (child == nullptr) return;
    for (store::Part* part : PartsOf(*child)) replication::Refetch(*child, *part, kAllTime);
    EXPECT_EQ(transaction.Commit(), absl::OkStatus());
  }

  const runtime::ServiceOptions options;
  const TemporaryDirectory directory;
  const std::unique_ptr<rocks::RocksDisk> disk =
      rocks::RocksDisk::Lock(directory.path(), {}).value();
  const std::unique_ptr<runtime::StoreRunner> runner =
      runtime::StoreRunner::Open(*disk, options).value();
  runtime::DigestExchange digests{runner->store()};
  runtime::Replicator replicator{
      *runner, options, [this](replication::StreamId stream, replication::Message message) {
        digests.Handle(stream, std::move(message));
      }};
};

class DaemonThreads : public testing::Test {
 protected:
  static constexpr int kWriters = 3;
  static constexpr int kRows = 200;

  // Every fourth row goes into the past, and so travels as backfill.
  std::vector<Datum> Row(int writer, int row) const {
    const Time time = start_ + Millis(row) - (row % 4 == 0 ? 1h : 0h);
    const std::string metric = "m" + std::to_string(writer);
    return {{metric, 0, time, ToBits(row)}, {metric, 1 + row % 70, time, ToBits(writer)}};
  }

  void Write(int writer) {
    for (int row = 0; row < kRows; ++row) {
      EXPECT_EQ(sink_.Write(ToWriteBatch(Row(writer, row)), "test").value().stored, 2);
      // The calls must get their turns.
      while (row / 40 > calls_) std::this_thread::yield();
    }
    --writing_;
  }

  std::jthread WhileWriting(std::function<void()> step) {
    return std::jthread([this, step = std::move(step)] {
      for (; writing_ > 0; std::this_thread::sleep_for(1ms)) step();
    });
  }

  static void Observe(Core& core) {
    core.replicator.Status();
    EXPECT_EQ(
        query::Export(core.runner->store(), {}, [](std::string_view) { return absl::OkStatus(); }),
        absl::OkStatus());
  }

  static void AwaitCopy(const Core& core, const std::vector<Datum>& expected,
                        const std::string& name = kEdge) {
    const Instant deadline = MonotonicNow() + 2min;
    while (core.Read(name) != expected) {
      ASSERT_LT(MonotonicNow(), deadline) << core.options.name << " has not caught up";
      std::this_thread::sleep_for(10ms);
    }
  }

  const Time start_ = WallNow();
  Core child_{runtime::ServiceKind::kChild, kEdge};
  Core parent_{runtime::ServiceKind::kParent, "hub"};
  Core above_{runtime::ServiceKind::kParent, "centre"};
  child::StoreSink sink_{*child_.runner, child_.options};
  std::atomic<int> writing_ = kWriters;
  std::atomic<int> calls_ = 0;
};

TEST_F(DaemonThreads, AParentTakesSeveralChildrenSideBySide) {
  const auto local_stream = above_.replicator.ReceiveFrom(parent_.replicator);
  std::deque<Core> children;
  std::deque<MemoryCall> calls;
  for (int i = 0; i < 6; ++i) {
    Core& child = children.emplace_back(runtime::ServiceKind::kChild, "edge" + std::to_string(i));
    calls.emplace_back(child.replicator.switchboard(), parent_.replicator.switchboard());
  }
  {
    std::vector<std::jthread> writers;
    writers.reserve(children.size());
    for (Core& child : children) {
      writers.emplace_back([&] {
        child::StoreSink sink(*child.runner, child.options);
        for (int row = 0; row < kRows; ++row) {
          EXPECT_EQ(sink.Write(ToWriteBatch(Row(row % 20, row)), "test").value().stored, 2);
        }
      });
    }
  }
  for (const Core& child : children) {
    AwaitCopy(parent_, child.Read(child.options.name), child.options.name);
    AwaitCopy(above_, child.Read(child.options.name), child.options.name);
  }
}

TEST_F(DaemonThreads, ABurstOfNewSeriesTakesSeveralCommitsAndKeepsItsOrder) {
  constexpr int kBatches = 20;
  constexpr int kSeriesEach = 1000;
  std::vector<WriteBatch> batches;
  for (int batch = 0; batch < kBatches; ++batch) {
    std::vector<Datum> data{{"shared", 0, start_, ToBits(batch)}};
    for (int i = 0; i < kSeriesEach; ++i) data.push_back({"m" + std::to_string(batch), i, start_});
    batches.push_back(ToWriteBatch(data));
  }
  std::vector<SampleSink::Request> requests;
  requests.reserve(batches.size());
  for (const WriteBatch& batch : batches) requests.push_back({batch, "test"});

  const uint64_t commits = child_.runner->store().stats().commits;
  const auto results = sink_.WriteAll(requests);
  EXPECT_GE(child_.runner->store().stats().commits, commits + 4);
  ASSERT_EQ(results.size(), kBatches);
  for (int batch = 0; batch < kBatches; ++batch) {
    EXPECT_EQ(results[batch].value().stored, kSeriesEach + (batch == 0 ? 1 : 0));
  }
  EXPECT_EQ(child_.Read().size(), kBatches * kSeriesEach + 1);
}

TEST(ThreadPool, DoesEachPieceOnceAndSomeAtTheSameTime) {
  const ParallelFor parallel_for = runtime::NewThreadPool(3);
  for (size_t count = 0; count < 200; ++count) {
    std::vector<int> done(count);
    parallel_for(count, [&](size_t i) { ++done[i]; });
    EXPECT_EQ(done, std::vector<int>(count, 1));
  }
  std::latch all_begun(4);
  parallel_for(4, [&](size_t /*i*/) { all_begun.arrive_and_wait(); });
}

TEST_F(DaemonThreads, WritersCutsAndOperatorsLeaveEqualCopies) {
  const auto local_stream = above_.replicator.ReceiveFrom(parent_.replicator);
  std::vector<std::jthread> threads;
  std::vector<Datum> written;
  for (int writer = 0; writer < kWriters; ++writer) {
    threads.emplace_back([this, writer] { Write(writer); });
    for (int row = 0; row < kRows; ++row)
      std::ranges::copy(Row(writer, row), std::back_inserter(written));
  }
  threads.push_back(WhileWriting([&] {
    const MemoryCall call(child_.replicator.switchboard(), parent_.replicator.switchboard());
    while (!parent_.Verify().ok()) std::this_thread::sleep_for(1ms);
    ++calls_;
  }));
  threads.push_back(WhileWriting([&] { parent_.Verify().IgnoreError(); }));
  threads.push_back(WhileWriting([&] { above_.ResyncAll(); }));
  threads.push_back(WhileWriting([&] {
    for (Core* core : {&child_, &parent_, &above_}) Observe(*core);
  }));
  threads.clear();

  const MemoryCall call(child_.replicator.switchboard(), parent_.replicator.switchboard());
  std::ranges::sort(written);
  AwaitCopy(parent_, written);
  AwaitCopy(above_, written);
}

}  // namespace
}  // namespace gapless::server
