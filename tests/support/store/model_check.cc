#include "tests/support/store/model_check.h"

#include <gtest/gtest.h>

#include <array>

#include "common/base/status.h"
#include "common/store/child_store.h"
#include "tests/support/parts.h"
#include "tests/support/store/rig.h"

namespace gapless {
namespace {

// The last is a chart of three parts.
constexpr std::array kDimensionsOfMetric{1, 3, 8, 150};

class ModelCheck {
 public:
  ModelCheck(tables::Disk& disk, uint64_t seed) : rig_(disk), random_(seed) {
    // No part stays, or a few, or all.
    rig_.cache = {.bytes = std::array<size_t, 3>{0, 20'000, 1 << 20}.at(seed % 3),
                  .keeps_alive = false};
    rig_.Reopen();
  }

  void Step() {
    child_ = Below(3) == 0 ? "other" : kChild;
    const int choice = Below(100);
    if (choice < 50) return Write();
    if (choice < 62) return PutBlock();
    if (choice < 77) return SealSome();
    if (choice < 84) return EvictSome();
    if (choice < 88) return rig_.Tick(std::chrono::minutes(Below(12)));
    if (choice < 89) return Forget();
    if (choice < 91) rig_.Finish();
    if (choice < 96) rig_.Reopen();
    Compare();
  }

  void Compare() {
    for (const auto& [child, model] : models_) {
      ASSERT_TRUE(Same(rig_.Read(child), model.held)) << child;
      for (const auto& [metric, samples] : model.evicted) {
        rig_.ExpectRecorded(samples, GapReason::kEvicted, child);
      }
    }
  }

 private:
  struct Model {
    Samples held;
    // By metric.
    std::map<std::string, Samples> evicted;
  };

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // On a coarse grid, so that samples collide, and often at the edge of a bucket.
  Time SomeTime() {
    const Time time = kStart + std::chrono::minutes(10) * Below(48);
    return Below(3) == 0 ? time + Millis(Below(3) - 1) : time + std::chrono::seconds(Below(20));
  }

  // Returns 0 for a new sample, 1 for a duplicate and 2 for a conflict.
  size_t Apply(const Place& place, uint64_t bits) {
    Model& model = models_[child_];
    const auto [held, is_new] = model.held.emplace(place, bits);
    if (!is_new) return held->second == bits ? 1 : 2;
    return 0;
  }

  void Write() {
    std::vector<std::pair<Place, uint64_t>> samples;
    for (int runs = 1 + Below(4); runs > 0; --runs) {
      const int metric = Below(kDimensionsOfMetric.size());
      const int dimensions = kDimensionsOfMetric.at(metric);
      const Time first = Below(2) == 0 ? SomeTime() : newest_ += std::chrono::seconds(Below(90));
      const int rows = 1 + Below(dimensions == 1 && Below(4) == 0 ? 400 : 60 / dimensions + 1);
      for (int i = 0; i < rows * dimensions; ++i) {
        if (Below(8) == 0) continue;
        samples.push_back({{"m" + std::to_string(metric), i % dimensions,
                            first + std::chrono::seconds(i / dimensions)},
                           Below(4) == 0 ? random_() : ToBits(Below(2))});
      }
    }
    if (Below(3) == 0) std::ranges::shuffle(samples, random_);
    std::array<size_t, 3> expected{};
    for (const auto& [place, bits] : samples) ++expected.at(Apply(place, bits));
    const auto result = rig_.Write(ToBatch(samples), child_);
    ASSERT_OK(result.status());
    EXPECT_EQ((std::array{result->stored, result->duplicates, result->total_refused()}), expected);
  }

  void PutBlock() {
    rig_.With(child_, [&](store::ChildStore& child) {
      const std::vector<store::Part*> parts = PartsOf(child);
      if (parts.empty()) return;
      store::Part& part = *parts[Below(static_cast<int>(parts.size()))];
      const std::string metric(part.chart().labels.Get(kNameLabel));
      const Time first = SomeTime() + std::chrono::seconds(Below(300));
      const int rows = 1 + Below(Below(2) == 0 ? 12 : 90);
      Columns columns;
      size_t stored = 0;
      for (size_t id = 0; id < part.dimensions().size(); id += 1 + Below(9)) {
        const int dimension = std::stoi(std::string(part.dimensions()[id].labels.Get("dimension")));
        Column& column = columns.emplace_back(Column{static_cast<DimensionId>(id)});
        for (int row = 0; row < rows; ++row) {
          const Point point{first + std::chrono::seconds(row), ToBits(Below(2))};
          column.points.push_back(point);
          stored += Apply({metric, dimension, point.time}, point.bits) == 0 ? 1 : 0;
        }
      }
      for (codec::Block& block : codec::EncodeBlocks(columns)) {
        stored -= child.AppendBlock(part, std::move(block)).value().stored;
      }
      EXPECT_EQ(stored, 0);
    });
  }

  void SealSome() {
    rig_.With(child_,
              [&](store::ChildStore& child) { EXPECT_OK(child.Seal(1 + Below(2000)).status()); });
  }

  void EvictSome() {
    const Time until = std::min(SomeTime(), SomeTime());
    const store::EvictionLimits limits{.blocks = 1 + static_cast<size_t>(Below(8)),
                                       .emptied_part_bytes = 500 * static_cast<size_t>(Below(3))};
    size_t removed = 0;
    for (store::Eviction step; !step.is_done; removed += step.samples) {
      rig_.With(child_, [&](store::ChildStore& child) {
        step = child.Evict(store::Cutoff::At(until), GapReason::kEvicted, limits, step).value();
      });
    }
    Model& model = models_[child_];
    EXPECT_EQ(removed, std::erase_if(model.held, [&](const auto& entry) {
                const bool is_doomed = entry.first.time <= until;
                if (is_doomed) model.evicted[entry.first.metric].insert(entry);
                return is_doomed;
              }));
  }

  void Forget() {
    rig_.With(child_, [](store::ChildStore& child) { child.Clear(); });
    models_[child_] = {};
  }

  Rig rig_;
  std::mt19937_64 random_;
  std::map<std::string, Model> models_;
  std::string child_;
  Time newest_ = kStart + std::chrono::hours(7);
};

}  // namespace

void CheckAgainstModel(tables::Disk& disk, uint64_t seed, int steps) {
  ModelCheck check(disk, seed);
  for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
    SCOPED_TRACE(absl::StrCat("seed ", seed, ", step ", step));
    check.Step();
  }
  SCOPED_TRACE(absl::StrCat("seed ", seed));
  check.Compare();
}

}  // namespace gapless
