#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <string>

namespace gapless {

// Compares two large collections. EXPECT_EQ would print only the start of each, which is mostly
// alike, so this names the first difference: EXPECT_TRUE(Same(actual, expected)).
template <typename Collection>
testing::AssertionResult Same(const Collection& actual, const Collection& expected) {
  const auto [a, e] = std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end());
  if (a == actual.end() && e == expected.end()) return testing::AssertionSuccess();
  const auto print = [](auto at, auto end) {
    return at == end ? std::string("the end") : testing::PrintToString(*at);
  };
  return testing::AssertionFailure()
         << "of " << actual.size() << " entries, where " << expected.size() << " were expected, "
         << "number " << std::distance(actual.begin(), a) << " is " << print(a, actual.end())
         << " and not " << print(e, expected.end());
}

}  // namespace gapless
