#include <gtest/gtest.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "common/codec/block.h"
#include "common/codec/frame.h"
#include "tests/support/payloads.h"
#include "tests/support/same.h"

// Stored data and running peers rely on these bytes. If a decoder no longer reads them, the format
// has changed, and needs a new version.
namespace gapless::codec {
namespace {

constexpr const char* kBlock =
    "01ff9ff1c2b134d9b301ff808080808080808001180e0a41527d123d021e355a31180bbffffffffeffffa8ffe018"
    "0018161d0a90e8044b5fe5e785a216008be342d9ed8f2f61180d02600011d0b3e7f6067f4be11821020726354461"
    "f72a0c178ba434318f11512e60d62f1051855eab06bedbc7c378182b14d3884496150170c9b7eece30ba9fe9280b"
    "2b715b6ddabeedca8b849d2e7c3d33d794dc0001a3482c1b182fbfefe1249151ed60db2e7fff4603aa4915db4c92"
    "efde23feb0287bde137986b5a7a8de2c2f2900d1d4e5d743a3e80a0740208144839cda090201040a241cb7c7262d"
    "866c";

constexpr std::array kFrames{
    "08cca60ffe51260e28001b81fffe9fffffffffffffffc00160523d7daaeb42bbffffd8bf1a4a6f14c6c6b41472d3"
    "b9134598a9f66bca220029cbbbf1ce374334156d26f349e878956c18f87fd00ecedab313b53dc98b3df24a94e105"
    "ce9551041f5465acf1ef7816bfec91a5bc42555c593717ac75be9c0efc90cc0123fa3a4fcdff6adf3929473d1214"
    "f159ef301d7ee33f28cf7b8133ed41f985055b98f94b5a4c0fb5899a7ba4edc5acee97d58e778bd25a6f461e2559"
    "b674390b4d51c66cf3f803be45f24e22ef31ea0780565a2f",
    "18cb85dae29012a9e6d06b14c3c346a3fb7f4c9de13c3ee9dae7cec85e0a2e3a9743f1f5bbc1a5da0f9fe7345e39"
    "e94ddffabb17ae7f1c633c86d55ad81f46bd57f9c195036780980ddd054c776bd2c931a9b7a8f5eb1ed11c49c825"
    "e00000033836da1f6f55146c048f286cceaadef3f45d17c28eb7d41262b269a43e62641044987b9a0a619e9b8840"
    "4f2e2177441f07337ac214c92db2ed642d311feeda85d48533e57f",
};

constexpr int kRows = 24;

std::string FromHex(const std::string& hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

// Jittered times, and a column for each way of coding values.
Columns GoldenColumns() {
  Columns columns{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {63}};
  for (int row = 0; row < kRows; ++row) {
    const Time time =
        FromUnixMillis(1'800'000'000'000 + int64_t{1000} * row + (row % 7 == 3 ? 2 : 0));
    const std::array<double, 7> values{
        -0.0,
        -0.0,
        (54'407 + row * 13 + row % 3) * 0.001,
        4096.0 * (row % 5 * 7919 % 1000),
        1.0 * row * row * row,
        row == 20 ? FromBits(kStaleMarkerBits) : 50 + (row % 2 * 2 - 1) * row / 4.0,
        (row + 1) / 7.0F};
    for (size_t i = 0; i < values.size(); ++i) {
      columns[i].points.push_back({time, ToBits(values[i])});
    }
    if (row % 5 < 2) columns.back().points.push_back({time, ToBits(row)});
  }
  return columns;
}

// The first half of the rows in order of time, or the second half in order of series.
std::vector<Sample> GoldenSamples(size_t half) {
  std::vector<Sample> samples;
  const Columns columns = GoldenColumns();
  const Time middle = columns.front().points[kRows / 2].time;
  for (const auto& [dimension, points, payloads] : columns) {
    for (const Point& point : points) {
      const SeriesRef series{static_cast<PartId>(7 + dimension / 4), dimension};
      if ((point.time < middle) == (half == 0)) samples.push_back({series, point});
    }
  }
  if (half == 0)
    std::ranges::stable_sort(samples, {}, [](const Sample& s) { return s.point.time; });
  return samples;
}

// Values on which processors could disagree. x86 and ARM convert a NaN or a huge number to
// different integers, and a fused multiply-add rounds a value near half a unit differently.
std::vector<uint64_t> TreacherousValues() {
  using Limits = std::numeric_limits<double>;
  std::vector<uint64_t> values{kStaleMarkerBits, kPlainNanBits};
  const auto add_neighbourhood = [&](double value) {
    for (const double side : {value, -value}) {
      for (const int ulps : {-1, 0, 1}) values.push_back(ToBits(side) + ulps);
    }
  };
  for (const double limit : {0.0, Limits::min(), Limits::max(), Limits::infinity()}) {
    add_neighbourhood(limit);
  }
  std::mt19937_64 random(1);  // Unlike a distribution, it gives the same numbers everywhere.
  double scale = 1;
  for (int digits = 0; digits <= 23; ++digits, scale *= 10) {
    for (int width = 1; width < 64; ++width) {
      const auto whole = static_cast<double>(random() >> (64 - width));
      add_neighbourhood(whole / scale);
      add_neighbourhood((whole + 0.5) / scale);
      add_neighbourhood(std::ldexp(2, width) / scale);
    }
  }
  return values;
}

TEST(Golden, EveryProcessorEncodesAlike) {
  const std::vector<uint64_t> values = TreacherousValues();
  FrameEncoder encoder;
  FrameDecoder decoder;
  std::string bytes;
  for (size_t start = 0; start < values.size(); start += kRows) {
    Columns columns{{0}};
    std::vector<Sample> samples;
    for (size_t i = start; i < std::min(start + kRows, values.size()); ++i) {
      const Point point{FromUnixMillis(static_cast<int64_t>(1000 * (i + 1))), values[i]};
      columns[0].points.push_back(point);
      samples.push_back({{}, point});
    }
    const std::string block = EncodeBlocks(columns).at(0).bytes;
    const std::string frame = encoder.Encode(samples);
    ASSERT_TRUE(Same(DecodeBlock(block).value_or(Columns{}), columns)) << start;
    ASSERT_TRUE(decoder.Decode(frame).value_or(SampleList()).samples == samples) << start;
    bytes += block + frame;
  }
  EXPECT_EQ(XXH3_64bits(bytes.data(), bytes.size()), 12248221629057012382U);
}

TEST(Golden, Block) {
  EXPECT_TRUE(Same(DecodeBlock(FromHex(kBlock)).value_or(Columns{}), GoldenColumns()));
  EXPECT_EQ(absl::BytesToHexString(EncodeBlocks(GoldenColumns()).at(0).bytes), kBlock);
}

TEST(Golden, Frames) {
  FrameEncoder encoder;
  FrameDecoder decoder;
  for (size_t half = 0; half < kFrames.size(); ++half) {
    const auto samples = decoder.Decode(FromHex(kFrames[half]));
    EXPECT_TRUE(samples.ok() && samples->samples == GoldenSamples(half)) << samples.status();
    EXPECT_EQ(absl::BytesToHexString(encoder.Encode(GoldenSamples(half))), kFrames[half]);
  }
}

TEST(Golden, BlocksOfPayloads) {
  constexpr std::array<const char*, 2> kGolden{
      "02e707892701060001a10100330a144800ba741291fd70fa06f5df5c25e51f4e627c214e8c799ead0328ca9f289e"
      "de2cabfbe4eeac533fce3ef6e1093cfd33194ed550",
      "02e7078927010600026d0020410808815a745c9a889a9cadf1f3a6c550895f9b457c87786e16dc7d2404fb16ca50"
      "7e"};
  for (const ValueKind kind : {ValueKind::kHistogram, ValueKind::kExemplar}) {
    Column column;
    for (const uint64_t number : {1, 2, 500, 501, 3, 0}) {
      column.points.push_back(
          {FromUnixMillis(1000 * (1 + std::ssize(column.points))),
           number == 0 ? kStaleMarkerBits : column.payloads.Add(NumberedPayload(kind, number))});
    }
    const char* golden = kGolden.at(kind == ValueKind::kHistogram ? 0 : 1);
    EXPECT_EQ(absl::BytesToHexString(EncodeBlocks({column}).at(0).bytes), golden);
    EXPECT_TRUE(DecodeBlock(FromHex(golden)).value_or(Columns()) == Columns{column});
  }
}

}  // namespace
}  // namespace gapless::codec
