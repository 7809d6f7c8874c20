#include "common/base/compact_vector.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <utility>

namespace gapless {
namespace {

TEST(CompactVector, GrowsOnlyAsFarAsItIsAsked) {
  CompactVector<size_t, uint8_t> numbers;
  numbers.reserve(3);
  numbers.reserve(2);
  for (size_t i = 0; i < numbers.kMaxSize; ++i) {
    numbers.push_back(i);
    EXPECT_EQ(numbers.back(), i);
    EXPECT_EQ(numbers.capacity(), i < 3 ? 3 : i + 1);
  }
  for (size_t i = 0; i < numbers.size(); ++i) EXPECT_EQ(numbers[i], i);
  EXPECT_DEATH(numbers.push_back(0), "kMaxSize");
}

TEST(CompactVector, OwnsItsElements) {
  using Vector = CompactVector<std::shared_ptr<int>, uint32_t>;
  const auto counted = std::make_shared<int>();
  Vector first;
  first.push_back(counted);
  first.push_back(first.back());
  Vector copy = first;
  EXPECT_EQ(counted.use_count(), 5);
  copy.push_back(counted);
  EXPECT_EQ(first.size(), 2);
  first = std::move(copy);
  EXPECT_EQ(counted.use_count(), 4);
  first = {};
  EXPECT_TRUE(first.empty());
  EXPECT_EQ(counted.use_count(), 1);
}

}  // namespace
}  // namespace gapless
