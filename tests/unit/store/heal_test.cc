#include "common/store/heal.h"

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/memory/memory_disk.h"
#include "tests/unit/store/rig/rig.h"

namespace gapless {
namespace {

// A chart of two series with a row each second, of which 101 to 200 are lost.
class Healing : public testing::Test {
 protected:
  static Time At(int row) { return kStart + std::chrono::seconds(row); }

  void Write(int first, int last, int stride = 1, const std::vector<int>& dimensions = {0, 1}) {
    std::vector<std::pair<Place, uint64_t>> samples;
    for (int row = first; row <= last; row += stride) {
      for (const int dimension : dimensions) samples.push_back({{"m", dimension, At(row)}, 1});
    }
    ASSERT_OK(rig_.Write(ToBatch(samples)).status());
  }

  void Lose() {
    rig_.With(kChild, [](Source& source) {
      for (const int dimension : {0, 1}) {
        const SeriesName name = ToBatch({{{"m", dimension, kStart}, 1}}).series.front();
        if (source.catalog().series_count() < 2) source.AddSeries(name.chart, name.dimension);
      }
      const TimeRange lost = TimeRange::Closed(At(101), At(200));
      source.EditLedger(*source.catalog().charts().begin()->second, lost,
                        [&](Ledger& ledger) { ledger.MarkAbsent(lost, GapReason::kDamaged); });
    });
  }

  // The rows that lie in each gap.
  std::string LostRows() {
    std::string text;
    rig_.With(kChild, [&](Source& source) {
      for (const auto& gap : source.catalog().charts().begin()->second->ledger().absent()) {
        absl::StrAppend(&text, "[", (gap.range.after - kStart) / std::chrono::seconds(1) + 1, " ",
                        (gap.range.before - kStart) / std::chrono::seconds(1), "]");
      }
    });
    return text;
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
};

TEST_F(Healing, TakesAWholeChartFromOneWrite) {
  Lose();
  Write(101, 200);
  EXPECT_EQ(LostRows(), "");
}

TEST_F(Healing, TakesOneSeriesAfterAnotherAcrossASeal) {
  Lose();
  Write(101, 200, 1, {0});
  EXPECT_EQ(LostRows(), "[101 200]");
  rig_.Seal();
  Write(101, 200, 1, {1});
  EXPECT_EQ(LostRows(), "");
}

TEST_F(Healing, TakesOneRowAfterAnother) {
  Write(1, 100);
  Lose();
  for (int row = 101; row <= 200; ++row) {
    EXPECT_EQ(LostRows(), absl::StrCat("[", row, " 200]"));
    Write(row, row);
    if (row % 7 == 0) rig_.Seal();
  }
  EXPECT_EQ(LostRows(), "");
}

TEST_F(Healing, IsNotFooledByTheFirstAndTheLastRow) {
  Lose();
  Write(101, 200, 99);
  EXPECT_EQ(LostRows(), "[101 200]");
}

TEST_F(Healing, IsNotFooledByRowsThatAreSparserThanThoseBeside) {
  Write(201, 300);
  Lose();
  Write(102, 198, 2);
  EXPECT_EQ(LostRows(), "[101 200]");
}

TEST_F(Healing, KeepsEachRowThatLacksASeries) {
  Lose();
  Write(102, 199, 1, {0});
  Write(102, 149, 1, {1});
  Write(151, 200, 1, {1});
  EXPECT_EQ(LostRows(), "[101 101][150 150][200 200]");
}

}  // namespace
}  // namespace gapless
