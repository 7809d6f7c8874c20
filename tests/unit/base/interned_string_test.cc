#include "common/base/interned_string.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace gapless {
namespace {

using namespace std::string_literals;

TEST(InternedString, EqualStringsShareTheirBytes) {
  const InternedString first("a\0b"s);
  const InternedString second("a\0b"s);
  EXPECT_EQ(first.view(), "a\0b"s);
  EXPECT_EQ(first.view().data(), second.view().data());
  EXPECT_EQ(first.identity(), second.identity());
  EXPECT_NE(first.identity(), InternedString("a\0c"s).identity());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.view().data()) % InternedString::kAlignment, 0);
}

TEST(InternedString, ComparesAsItsBytesDo) {
  const std::vector<std::string> texts{"", "a", "a\0"s, "ab", "b", "\xff"};
  for (const std::string& a : texts) {
    for (const std::string& b : texts) {
      EXPECT_EQ(InternedString(a) == InternedString(b), a == b);
      EXPECT_EQ(InternedString(a) == b, a == b);
      EXPECT_EQ(InternedString(a) <=> InternedString(b), a <=> b);
    }
  }
  EXPECT_EQ(InternedString(""), InternedString());
}

TEST(InternedString, TheBytesGoWithTheLastStringThatHasThem) {
  const size_t before = InternedString::CountAll();
  std::optional<InternedString> made("text");
  InternedString copied = *made;
  InternedString assigned("other");
  EXPECT_EQ(InternedString::CountAll(), before + 2);
  assigned = copied;
  EXPECT_EQ(InternedString::CountAll(), before + 1);

  made.reset();
  assigned = std::move(copied);
  InternedString& same = assigned;
  assigned = same;
  assigned = std::move(same);
  EXPECT_EQ(assigned, "text");
  assigned = {};
  EXPECT_EQ(InternedString::CountAll(), before);
}

TEST(InternedString, AStringOutlastsABurstOfOthers) {
  const InternedString kept("7");
  const size_t before = InternedString::CountAll();
  std::vector<InternedString> burst(100'000);
  for (size_t i = 0; i < burst.size(); ++i) burst[i] = std::to_string(i);
  EXPECT_EQ(InternedString::CountAll(), before + burst.size() - 1);
  burst.clear();
  EXPECT_EQ(InternedString::CountAll(), before);
  EXPECT_EQ(kept, InternedString("7"));
}

TEST(InternedString, ThreadsMakeAndDropTheSameStrings) {
  const size_t before = InternedString::CountAll();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int i = 0; i < 100'000; ++i) {
        const std::string text = std::to_string(i % 3);
        const InternedString made(text);
        const std::vector copies(2, made);
        ASSERT_EQ(copies.back().view(), text);
        ASSERT_EQ(InternedString(text), made);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(InternedString::CountAll(), before);
}

}  // namespace
}  // namespace gapless
