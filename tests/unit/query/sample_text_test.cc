#include "common/query/sample_text.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

namespace gapless::query {
namespace {

std::string Prefix(const std::vector<Label>& labels) { return SeriesPrefix(labels); }

std::string Line(double value) {
  std::string line;
  AppendSampleLine("m", {FromUnixMillis(1700000000123), ToBits(value)}, line);
  return line;
}

TEST(SeriesPrefix, EscapesValues) {
  EXPECT_EQ(Prefix({{"__name__", "a:b"}}), "a:b");
  EXPECT_EQ(Prefix({{"A", "1"}, {"__name__", "m"}, {"b", "\"\\\né"}}), R"(m{A="1",b="\"\\\né"})");
}

TEST(SeriesPrefix, QuotesNamesThatNeedIt) {
  EXPECT_EQ(Prefix({{"__name__", "a.b"}}), R"({"a.b"})");
  EXPECT_EQ(Prefix({{"__name__", "1m"}, {"a:b", "c"}, {"d", "e"}}), R"({"1m","a:b"="c",d="e"})");
  EXPECT_EQ(Prefix({{"__name__", "m"}, {"a\"", "c"}}), R"(m{"a\""="c"})");
}

TEST(AppendSampleLine, SpellsValuesAsPrometheusReadsThem) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(Line(100000), "m 100000 1700000000123\n");
  EXPECT_EQ(Line(0.1), "m 0.1 1700000000123\n");
  EXPECT_EQ(Line(-0.0), "m -0 1700000000123\n");
  EXPECT_EQ(Line(1e300), "m 1e+300 1700000000123\n");
  EXPECT_EQ(Line(kInfinity), "m +Inf 1700000000123\n");
  EXPECT_EQ(Line(-kInfinity), "m -Inf 1700000000123\n");
  EXPECT_EQ(Line(-FromBits(kPlainNanBits)), "m NaN 1700000000123\n");
}

TEST(AppendSampleLine, RoundTripsEveryKindOfNumber) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const double value =
        i % 2 == 0 ? FromBits(random()) : static_cast<double>(random() >> (i % 64));
    if (std::isnan(value)) continue;
    ASSERT_EQ(ToBits(std::strtod(Line(value).c_str() + 1, nullptr)), ToBits(value)) << Line(value);
  }
}

}  // namespace
}  // namespace gapless::query
