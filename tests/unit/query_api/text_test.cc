// The forms in which the API reads and writes.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "common/model/legacy_name.h"
#include "common/query_api/escaped_name.h"
#include "common/query_api/json.h"
#include "common/query_api/params.h"

namespace gapless::query_api {
namespace {

TEST(Json, AFloatHasAnExponentOnlyWhenItIsVeryLargeOrSmall) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<std::pair<double, std::string>> cases{
      {0.0, "0"},
      {-0.0, "-0"},
      {-42, "-42"},
      {0.1 + 0.2, "0.30000000000000004"},
      {1e-6, "0.000001"},
      {-1.2345678901234567e-6, "-0.0000012345678901234567"},
      {9.9e-7, "9.9e-07"},
      {0x1p53, "9007199254740992"},
      {1.2345678901234567e20, "123456789012345670000"},
      {1e21, "1e+21"},
      {5e-324, "5e-324"},
      {kInfinity, "+Inf"},
      {-kInfinity, "-Inf"},
      {std::nan(""), "NaN"}};
  for (const auto& [value, text] : cases) EXPECT_EQ(Json().Float(value).text(), '"' + text + '"');
}

TEST(Json, AFloatReadsBackAsTheSameBits) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 50000; ++i) {
    const double any = FromBits(random());
    int exponent = 0;
    const double value = i % 2 == 0 ? any : std::ldexp(std::frexp(any, &exponent), i % 120 - 40);
    if (!std::isfinite(value)) continue;
    ASSERT_EQ(ToBits(std::strtod(Json().Float(value).text().c_str() + 1, nullptr)), ToBits(value));
  }
}

TEST(Json, ATimeHasThreeDecimalsOrNone) {
  for (const auto& [millis, text] :
       std::vector<std::pair<int64_t, std::string>>{{0, "0"},
                                                    {1700000000000, "1700000000"},
                                                    {1007, "1.007"},
                                                    {1500, "1.500"},
                                                    {-20, "-0.020"}}) {
    EXPECT_EQ(Json().Timestamp(FromUnixMillis(millis)).text(), text);
  }
}

TEST(Json, AnyBytesMakeAValidString) {
  EXPECT_EQ(Json().String("a\"\\\n\x01é\xff\xc3").text(), R"("a\"\\\u000a\u0001é\ufffd\ufffd")");
}

TEST(Json, CommasSurviveAFlush) {
  std::string sent;
  const auto sink = [&](std::string_view piece) {
    sent += piece;
    return absl::OkStatus();
  };
  Json json;
  EXPECT_TRUE(json.Raw("[").Flush(sink).ok());
  EXPECT_TRUE(json.Next().Raw("1").Flush(sink).ok());
  EXPECT_TRUE(json.Next().Raw("2]").Flush(sink).ok());
  EXPECT_EQ(sent, "[1,2]");
}

TEST(ApiDuration, IsSecondsOrHasUnits) {
  EXPECT_EQ(ParseApiDuration("15"), Millis(15000));
  EXPECT_EQ(ParseApiDuration("0.0019"), Millis(1));
  EXPECT_EQ(ParseApiDuration("-1e2"), Millis(-100000));
  EXPECT_EQ(ParseApiDuration("1h30m5ms"), Millis(5400005));
  for (const char* bad : {"", "1.5m", "5 s", "NaN", "Inf", "1e10", "293y", "1s1m"}) {
    EXPECT_EQ(ParseApiDuration(bad), std::nullopt) << bad;
  }
}

TEST(UnescapedName, UndoesTheEscapingAndLeavesOtherNames) {
  for (const char* name : {"a.b", "a_b.c__", "1st", "é/😀", "plain_name"}) {
    EXPECT_EQ(UnescapedName(LegacyName(name, NameKind::kLabel)), name);
  }
  for (const char* odd : {"U__a_", "U__a_2e", "U__a_zz_", "U___110000_", "U___0000041_", "a_2e_"}) {
    EXPECT_EQ(UnescapedName(odd), odd);
  }
}

}  // namespace
}  // namespace gapless::query_api
