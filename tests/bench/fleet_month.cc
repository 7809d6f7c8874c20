// Writes a parent's data directory with a fleet's January 2026, for timing Admin.Coverage.
//
// Each child has 4 targets of 25 charts, scraped every 15 s with some jitter. One chart is `up`,
// and the others have 10 series. Three days are silent, one hour is lost, and one target is down
// for two hours. The children share their blocks, since encoding each would take hours.

#include <array>
#include <iostream>
#include <random>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/rocks/rocks_disk.h"
#include "common/store/store.h"

namespace gapless {
namespace {

using std::chrono::days;
using std::chrono::hours;

constexpr Time kFirst = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);
constexpr Time kEnd = kFirst + days(31);
constexpr TimeRange kLost{kFirst + days(25), kFirst + days(25) + hours(1)};
constexpr TimeRange kDown{kFirst + days(7), kFirst + days(7) + hours(2)};
constexpr int kTargets = 4;
constexpr int kChartsPerTarget = 25;
constexpr int kSeriesPerChart = 10;
constexpr size_t kRowsPerBlock = 2048;

std::vector<codec::Block> BlocksOf(bool is_up, bool goes_down) {
  std::mt19937 random(1);
  std::vector<codec::Block> blocks;
  Columns columns(is_up ? 1 : kSeriesPerChart);
  const auto seal = [&] {
    for (codec::Block& block : codec::EncodeBlocks(columns)) blocks.push_back(std::move(block));
    for (Column& column : columns) column.points.clear();
  };
  int64_t row = 0;
  for (Time due = kFirst; due < kEnd; due += std::chrono::seconds(15), ++row) {
    const Time time = due + Millis(random() % 16 == 0 ? random() % 20 : 0);
    const auto day = (time - kFirst) / days(1);
    const bool is_down = goes_down && kDown.Contains(time);
    if (day == 3 || day == 11 || day == 20 || kLost.Contains(time) || (is_down && !is_up)) continue;
    if (columns.front().points.size() == kRowsPerBlock) seal();
    for (size_t i = 0; i < columns.size(); ++i) {
      const int64_t value = is_up ? (is_down ? 0 : 1) : row * static_cast<int64_t>(i);
      columns[i].dimension = static_cast<DimensionId>(i);
      columns[i].points.push_back({time, ToBits(static_cast<double>(value))});
    }
  }
  seal();
  return blocks;
}

store::Part& AddChart(store::ChildStore& child, int target, int chart) {
  const std::string name = chart == 0 ? "up" : "metric_" + std::to_string(chart);
  const std::string instance = "target-" + std::to_string(target);
  store::Part* part = nullptr;
  for (int i = 0; i < (chart == 0 ? 1 : kSeriesPerChart); ++i) {
    const std::string number = std::to_string(i);
    std::array<Label, 4> labels{
        {{kNameLabel, name}, {kJobLabel, "node"}, {kInstanceLabel, instance}, {"n", number}}};
    part = child.FindOrAddSeries(SeriesName::From(labels, child.name()).value()).value().part;
  }
  return *part;
}

void Fill(const std::string& directory, int children) {
  const auto disk = rocks::RocksDisk::Lock(directory, rocks::RocksOptionsFor(0, true)).value();
  const auto store = store::Store::Open(*disk, {"hub", std::mt19937_64(1)}).value();
  const std::array blocks{BlocksOf(false, false), BlocksOf(false, true), BlocksOf(true, false),
                          BlocksOf(true, true)};
  for (int number = 0; number < children; ++number) {
    store::WriteTxn transaction = store->Write().value();
    store::ChildStore& child = transaction.FindOrAdd("edge-" + std::to_string(number));
    child.EditState().upstream.emplace();
    child.replica().EditProgress().announced_until = kEnd;
    for (int target = 0; target < kTargets; ++target) {
      for (int chart = 0; chart < kChartsPerTarget; ++chart) {
        store::Part& part = AddChart(child, target, chart);
        for (const codec::Block& block : blocks.at((chart == 0 ? 2 : 0) + (target == 0 ? 1 : 0))) {
          GAPLESS_CHECK(child.AppendBlock(part, block).ok());
        }
        child.EditLedger(part, kLost, [](Ledger& ledger) {
          ledger.MarkAbsent(kLost, GapReason::kEvictedAtSource);
        });
      }
    }
    GAPLESS_CHECK(transaction.Commit().ok());
  }
}

}  // namespace
}  // namespace gapless

int main(int argc, char** argv) {
  int children = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[2], &children) || children < 1) {
    std::cerr << "usage: fleet_month NEW_DIRECTORY CHILDREN\n";
    return 2;
  }
  gapless::Fill(argv[1], children);
}
