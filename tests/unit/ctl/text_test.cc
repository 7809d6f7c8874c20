#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "common/ctl/text/amounts.h"
#include "common/ctl/text/display.h"
#include "common/ctl/text/table.h"

namespace gapless::ctl {
namespace {

TEST(Display, WhatATerminalWouldObeyIsSpelledOut) {
  EXPECT_EQ(Harmless("a\x1b[2J\r\n\t\x7f"), R"(a\x1b[2J\x0d\x0a\x09\x7f)");
  EXPECT_EQ(Harmless("\u009b\u2028\u200b\U000e0041"), R"(\u009b\u2028\u200b\U000e0041)");
  EXPECT_EQ(Harmless("\u202eab\u202c"), R"(\u202eab\u202c)");
  EXPECT_EQ(Harmless("\xff\xe6\x9d"), R"(\xff\xe6\x9d)");
  EXPECT_EQ(Harmless("東京 é a\u200cb"), "東京 é a\u200cb");
}

TEST(Display, CountsAndCutsByColumns) {
  EXPECT_EQ(WidthOf("東京e\u0301🚢"), 7);
  EXPECT_EQ(CutEnd("東京都港区", 6), "東京…");
  EXPECT_EQ(CutEnd("abe\u0301fg", 4), "abe\u0301…");
  EXPECT_EQ(CutMiddle("warehouse-north-017", 10), "wareh…-017");
  EXPECT_EQ(CutMiddle("東京都港区", 7), "東…港区");
  EXPECT_EQ(CutMiddle("abcde\u0301f", 4), "ab…f");
  EXPECT_EQ(CutMiddle("short", 5), "short");
}

TEST(Display, WrapsAtSpacesAndInsideWordsThatAreTooLong) {
  EXPECT_THAT(Wrap("one two three", 7, 2), testing::ElementsAre("one two", "  three"));
  EXPECT_THAT(Wrap("  東京都港区", 7, 2), testing::ElementsAre("  東京", "  都港", "  区"));
  EXPECT_THAT(Wrap("", 7, 2), testing::ElementsAre(""));
}

std::string TableAt(size_t width) {
  std::string text;
  Table table(Printer([&](std::string_view piece) { text += piece; }, width),
              {{"CHILD"}, {"SAMPLES", Column::kNumber}, {"NOTE", Column::kProse, kOptional}});
  table.Add({"東京", "1,000", "\x1b[2J"});
  table.Add({"warehouse-north-017", "5", ""});
  table.Flush();
  return text;
}

TEST(Table, CutsNothingWithoutATerminal) {
  EXPECT_EQ(TableAt(0),
            "CHILD                SAMPLES  NOTE\n"
            "東京                   1,000  \\x1b[2J\n"
            "warehouse-north-017        5  -\n");
  EXPECT_EQ(TableAt(37), TableAt(0));
}

TEST(Table, DropsOptionalColumnsThenCutsNamesThenStacksCells) {
  EXPECT_THAT(TableAt(36), testing::StartsWith("CHILD                SAMPLES\n"));
  EXPECT_EQ(TableAt(19),
            "CHILD       SAMPLES\n"
            "東京          1,000\n"
            "wareh…-017        5\n");
  EXPECT_THAT(TableAt(18), testing::StartsWith("CHILD: 東京\nSAMPLES: 1,000\nNOTE: \\x1b[2J\n\n"));
}

TEST(Table, ALongListIsPrintedAsItComesUnderOneHeading) {
  std::string text;
  Table table(Printer([&](std::string_view piece) { text += piece; }, 0), {{"N"}});
  for (size_t i = 0; i <= Table::kMaxHeldRows; ++i) table.Add({"x"});
  EXPECT_EQ(std::ranges::count(text, 'x'), Table::kMaxHeldRows);
  table.Flush();
  EXPECT_EQ(std::ranges::count(text, 'x'), Table::kMaxHeldRows + 1);
  EXPECT_EQ(std::ranges::count(text, 'N'), 1);
}

TEST(Amounts, AreShortAndNeverRoundUpToAll) {
  EXPECT_EQ(ShowCount(1'483'200), "1,483,200");
  EXPECT_EQ(ShowCount(999), "999");
  EXPECT_EQ(ShowBytes(1536), "1.5 KiB");
  EXPECT_EQ(ShowBytes(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(ShowSeconds(273'725), "3d4h");
  EXPECT_EQ(ShowSeconds(0.25), "250ms");
  EXPECT_EQ(ShowShare(0.999999), "99.9%");
  EXPECT_EQ(ShowShare(1), "100%");
}

}  // namespace
}  // namespace gapless::ctl
