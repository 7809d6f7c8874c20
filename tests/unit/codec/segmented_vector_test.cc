#include "common/codec/segmented_vector.h"

#include <gtest/gtest.h>

namespace gapless::codec {
namespace {

TEST(SegmentedVector, KeepsItsElementsAndMovesNoFullSegment) {
  constexpr size_t kSegment = SegmentedVector<size_t>::kSegmentSize;
  SegmentedVector<size_t> numbers;
  EXPECT_TRUE(numbers.empty());
  const size_t* first = nullptr;
  for (size_t i = 0; i < 20 * kSegment + 1; ++i) {
    numbers.emplace_back() = i;
    ASSERT_EQ(numbers.back(), i);
    ASSERT_EQ(numbers.size(), i + 1);
    if (numbers.size() == kSegment) first = &numbers[0];
  }
  EXPECT_EQ(&numbers[0], first);
  for (size_t i = 0; i < numbers.size(); ++i) ASSERT_EQ(numbers[i], i);
}

}  // namespace
}  // namespace gapless::codec
