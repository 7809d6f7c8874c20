#include <gtest/gtest.h>

#include <array>
#include <random>
#include <set>

#include "common/store/part_cursor.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

using namespace std::chrono_literals;

class SelectorSearchTest : public testing::Test {
 protected:
  using Found = std::set<std::pair<std::string, SeriesName>>;

  SelectorSearchTest() {
    rig_.cache.bytes = 100'000;
    rig_.wall_clock = kStart + 1h;
    rig_.Reopen();
  }

  // A series for each number, in a chart of its own.
  void Write(const std::string& child, int first, int count, const std::string& pod_prefix = "p") {
    WriteBatch batch;
    for (int number = first; number < first + count; ++number) {
      const std::string name = "m" + std::to_string(number % 300);
      const std::string instance = child + "-" + std::to_string(number / 300);
      const std::string pod = pod_prefix + std::to_string(number);
      std::array labels{Label{kNameLabel, name}, Label{kJobLabel, "j"},
                        Label{kInstanceLabel, instance}, Label{"pod", pod}};
      batch.series.push_back(SeriesName::From(labels, child).value());
      batch.samples.push_back({static_cast<uint32_t>(number - first), {kStart, ToBits(1)}});
      written_.emplace(child, batch.series.back());
    }
    ASSERT_OK(rig_.Write(batch, child).status());
  }

  void IndexAndUnload() {
    for (int i = 0; i < 10; ++i) rig_.Tick();
  }

  // Returns how often the walk took the store's lock, which it does again for each read of an
  // index.
  size_t ExpectAllFound(const std::string& text) {
    const std::array selectors{Selector::Parse(text).value()};
    const auto matches = [&](const Found::value_type& series) {
      return selectors[0].Matches(series.first, series.second.chart, series.second.dimension);
    };
    Found found;
    PartCursor cursor({.selectors = selectors});
    EXPECT_OK(cursor.Walk(rig_.store(), [&](const ChildStore& child, const Part* part) {
      for (size_t i = 0; part != nullptr && i < part->dimensions().size(); ++i) {
        found.emplace(child.name(), SeriesName{part->chart().labels, part->dimensions()[i].labels});
      }
      return PartCursor::Step::kNext;
    }));
    Found expected = written_;
    for (Found* set : {&found, &expected}) std::erase_if(*set, std::not_fn(matches));
    EXPECT_FALSE(expected.empty()) << text;
    EXPECT_TRUE(found == expected) << text;
    return cursor.turns();
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
  Found written_;
};

TEST_F(SelectorSearchTest, ReadsTheIndexOfNoChildThatLacksALabel) {
  constexpr size_t kChildren = 40;
  for (size_t i = 0; i < kChildren; ++i) Write("c" + std::to_string(i), 0, 300);
  IndexAndUnload();
  EXPECT_GT(ExpectAllFound(R"({instance=~"c7-."})"), kChildren / 2);
  ExpectAllFound(R"({instance="c0-0"})");
  EXPECT_LT(ExpectAllFound(R"({instance="c7-0"})"), 5);
  EXPECT_LT(ExpectAllFound(R"x(m1{instance=~"(c7\\-0|c8-0)"})x"), 6);
  EXPECT_EQ(ExpectAllFound(R"(m1{instance="c7-0",job="j"})"), 1);
}

TEST_F(SelectorSearchTest, FindsEverySeriesWhileOthersComeAndAreIndexed) {
  std::mt19937_64 random(1);
  std::array<int, 3> counts{};
  // Longer than the index keeps.
  const std::string long_prefix(300, 'x');
  for (int round = 0; round < 60; ++round) {
    const size_t which = random() % counts.size();
    const std::string child = "c" + std::to_string(which);
    const std::string prefix = which == 0 ? long_prefix : "p";
    const int count = 1 + static_cast<int>(random() % (which == 2 ? 1000 : 40));
    Write(child, counts[which], count, prefix);
    counts[which] += count;
    if (round % 20 == 9) IndexAndUnload();
    if (round % 20 == 19) rig_.Reopen();
    for (const int number : {counts[which] - 1, static_cast<int>(random() % counts[which])}) {
      const std::string instance = child + "-" + std::to_string(number / 300);
      ExpectAllFound("{pod=\"" + prefix + std::to_string(number) + "\"}");
      ExpectAllFound("m" + std::to_string(number % 300) + "{job=\"j\",instance=\"" + instance +
                     "\"}");
    }
  }
}

}  // namespace
}  // namespace gapless::store
