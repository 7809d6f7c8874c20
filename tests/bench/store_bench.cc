#include <random>

#include "common/base/status.h"
#include "common/rocks/rocks_disk.h"
#include "common/store/store.h"
#include "tests/bench/report.h"
#include "tests/bench/tool/data_set.h"
#include "tests/support/parts.h"
#include "tests/support/temporary_directory.h"

// A child's store on RocksDB, with synced writes, in the directory for temporary files.
namespace gapless {
namespace {

// Enough rows for two sealings.
const Trace& Rows() {
  static const Trace trace = MakeBacklog(2000, 2100);
  return trace;
}

class ScratchStore {
 public:
  ScratchStore() {
    disk_ =
        rocks::RocksDisk::Lock(directory_.path(), rocks::RocksOptionsFor(uint64_t{1} << 30, false))
            .value();
    Reopen();
  }

  void Reopen() {
    store_.reset();
    store_ = store::Store::Open(*disk_, {"edge", std::mt19937_64(std::random_device()())}).value();
  }

  // With `overtakes`, each pair of rows comes in the wrong order.
  void Fill(size_t rows_per_commit, bool overtakes = false) {
    WriteBatch batch{.series = NamesOf(Rows())};
    for (size_t row = 0; row < Rows().times.size(); ++row) {
      std::ranges::copy(EntriesOf(Rows(), overtakes ? row ^ 1 : row),
                        std::back_inserter(batch.samples));
      if ((row + 1) % rows_per_commit != 0) continue;
      store::WriteTxn transaction = store_->Write().value();
      const WriteResult result = transaction.FindOrAdd("edge").Ingest(batch, {}).value();
      GAPLESS_CHECK(result.stored == batch.samples.size() && transaction.Commit().ok());
      batch.samples.clear();
    }
  }

  template <typename Take>
  void ReadAll(Take take) {
    const store::ReadView view = store_->Read().value();
    const store::ChildStore& child = *view.Find("edge");
    for (store::Part* part : PartsOf(child)) {
      for (TimeRange rest = part->extent(); !rest.empty();) {
        const store::PartSlice slice = child.Read(*part, rest, rest.before).value();
        rest.after = slice.covered.before;
        take(slice);
      }
    }
  }

  uint64_t written_bytes() const { return store_->stats().written_bytes; }

 private:
  const TemporaryDirectory directory_;
  std::unique_ptr<tables::Disk> disk_;
  std::unique_ptr<store::Store> store_;
};

constexpr size_t kBulkRows = 60;

// The argument is the rows in a commit.
void StoreWrite(benchmark::State& state) {
  const size_t samples = Rows().samples();
  size_t bytes = 0;
  while (state.KeepRunning()) {
    ScratchStore store;
    store.Fill(state.range(0));
    bytes = store.written_bytes();
  }
  Report(state, samples, bytes);
}

// As from a remote writer with two requests under way. It shows what EmptySpans is worth.
void StoreWriteOvertaking(benchmark::State& state) {
  while (state.KeepRunning()) ScratchStore().Fill(1, /*overtakes=*/true);
  ReportTimeEach(state, "sample", Rows().samples());
}

// As backfill reads.
void StoreReadEncoded(benchmark::State& state) {
  ScratchStore store;
  store.Fill(kBulkRows);
  size_t bytes = 0;
  while (state.KeepRunning()) {
    bytes = 0;
    store.ReadAll([&](const store::PartSlice& slice) { bytes += slice.bytes(); });
  }
  Report(state, Rows().samples(), bytes);
}

// As a query reads.
void StoreReadDecoded(benchmark::State& state) {
  ScratchStore store;
  store.Fill(kBulkRows);
  while (state.KeepRunning()) {
    size_t samples = 0;
    store.ReadAll(
        [&](const store::PartSlice& slice) { samples += CountSamples(slice.Decode().value()); });
    GAPLESS_CHECK(samples == Rows().samples());
  }
  ReportTimeEach(state, "sample", Rows().samples());
}

// With a log to replay, as after a crash.
void StoreOpen(benchmark::State& state) {
  ScratchStore store;
  store.Fill(kBulkRows);
  while (state.KeepRunning()) store.Reopen();
  ReportTimeEach(state, "series", Rows().series.size());
}

BENCHMARK(StoreWrite)->Arg(1)->Arg(kBulkRows)->MeasureProcessCPUTime();
BENCHMARK(StoreWriteOvertaking)->MeasureProcessCPUTime();
BENCHMARK(StoreReadEncoded);
BENCHMARK(StoreReadDecoded);
BENCHMARK(StoreOpen)->MeasureProcessCPUTime();

}  // namespace
}  // namespace gapless
