#include "common/codec/block.h"
#include "tests/support/same.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "tests/support/trace.h"
#include "tests/unit/codec/header_of.h"
#include "tests/unit/codec/random_data.h"

namespace gapless::codec {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

void ExpectRoundTrip(const Columns& columns, size_t max_bytes = kMaxBlockBytes) {
  Columns all;
  Time end = kAllTime.after;
  for (const auto& [header, bytes] : EncodeBlocks(columns, max_bytes)) {
    const auto decoded = DecodeBlock(bytes);
    ASSERT_TRUE(decoded.ok()) << decoded.status();
    ASSERT_EQ(HeaderOf(*decoded), header);
    ASSERT_EQ(ReadBlockHeader(bytes).value(), header);
    ASSERT_EQ(ValidateBlock(bytes).value(), header);
    ASSERT_LE(end, header.range.after);
    ASSERT_TRUE(bytes.size() <= max_bytes || header.rows == 1);
    end = header.range.before;
    all = Merge(std::move(all), *decoded);
  }
  ASSERT_TRUE(Same(all, columns));
}

// Noise in two columns, of which the second has a stale marker.
Columns NoiseWithOneStaleMarker() {
  std::mt19937_64 random(1);
  Columns columns{{0}, {1}};
  for (Column& column : columns) {
    for (int row = 1; row <= 500; ++row) {
      column.points.push_back({FromUnixMillis(row), ToBits(static_cast<double>(random() % 9999))});
    }
  }
  columns[1].points[250].bits = kStaleMarkerBits;
  return columns;
}

TEST(Block, PresenceDecodesOnlyTheColumnsThatMayHaveAStaleMarker) {
  Columns columns = NoiseWithOneStaleMarker();
  const std::string bytes = EncodeBlocks(columns).at(0).bytes;
  EXPECT_TRUE(Same(DecodeBlock(bytes).value(), columns));
  for (Point& point : columns[0].points) point.bits = 0;
  EXPECT_TRUE(Same(DecodeBlock(bytes, kAllDimensions, Detail::kPresence).value(), columns));
}

TEST(Block, RoundTripsRandomParts) {
  for (uint64_t seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomData random(seed);
    ExpectRoundTrip(seed % 50 == 0 ? random.Part(10000, 3) : random.Part(400, 6));
  }
}

TEST(Block, KeepsToAnyByteLimit) {
  for (uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomData random(seed);
    const Columns columns = random.Part(200, kMaxDimensions);
    ExpectRoundTrip(columns, random.Below(4000));
  }
}

TEST(Block, RoundTripsTheTrace) {
  const std::vector<Columns> parts = RecordedTrace().Charts();
  ASSERT_EQ(parts.size(), 483);
  for (const Columns& part : parts) ExpectRoundTrip(part);
}

Columns Regular(size_t dimensions, size_t rows, const std::function<uint64_t()>& next_value) {
  Columns columns;
  for (size_t dimension = 0; dimension < dimensions; ++dimension) {
    Column& column = columns.emplace_back(Column{static_cast<DimensionId>(dimension)});
    for (size_t row = 1; row <= rows; ++row) {
      column.points.push_back({Time(std::chrono::seconds(row)), next_value()});
    }
  }
  return columns;
}

std::vector<size_t> RowsPerBlock(const Columns& columns) {
  ExpectRoundTrip(columns);
  std::vector<size_t> rows;
  for (const Block& block : EncodeBlocks(columns)) rows.push_back(block.header.rows);
  return rows;
}

TEST(Block, MakesNoBlockOfNothing) { EXPECT_TRUE(EncodeBlocks({}).empty()); }

TEST(Block, SplitsOnlyPastTheLimitsOfRowsAndSamples) {
  const auto one = [] { return ToBits(1); };
  EXPECT_THAT(RowsPerBlock(Regular(16, kMaxBlockRows, one)), ElementsAre(kMaxBlockRows));
  EXPECT_THAT(RowsPerBlock(Regular(1, kMaxBlockRows + 1, one)), ElementsAre(kMaxBlockRows, 1));
  EXPECT_THAT(RowsPerBlock(Regular(64, 2049, one)), ElementsAre(2048, 1));
}

TEST(Block, FillsBlocksWithNoiseUpToTheLargestSize) {
  RandomData random(1);
  const Columns noise = Regular(10, 4000, [&] { return random.Bits(); });
  ExpectRoundTrip(noise);
  // 320,000 bytes, and a little for their widths.
  EXPECT_THAT(EncodeBlocks(noise, SIZE_MAX), SizeIs(6));
}

TEST(Block, DecodesOnlyTheWantedDimensions) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomData random(seed);
    Columns columns = random.Part(50, 20);
    const std::string block = EncodeBlocks(columns).at(0).bytes;
    const DimensionMask wanted = random.Bits();
    std::erase_if(columns, [&](const Column& c) { return (wanted & MaskOf(c.dimension)) == 0; });
    ASSERT_TRUE(Same(DecodeBlock(block, wanted).value(), columns)) << "seed " << seed;
  }
}

double BytesPerSample(const std::vector<Columns>& parts) {
  size_t bytes = 0;
  size_t samples = 0;
  for (const Columns& part : parts) {
    for (const Block& block : EncodeBlocks(part)) bytes += block.bytes.size();
    samples += CountSamples(part);
  }
  return static_cast<double>(bytes) / static_cast<double>(samples);
}

TEST(Block, StoresTheTraceInFewBytes) { EXPECT_LE(BytesPerSample(RecordedTrace().Charts()), 0.27); }

TEST(Block, StoresTheBacklogInFewBytes) {
  EXPECT_LE(BytesPerSample(MakeBacklog(RecordedTrace().series.size(), 7200).Charts()), 0.16);
}

TEST(Block, StoresAConstantInLittleMoreThanTheHeader) {
  EXPECT_LE(EncodeBlocks(Regular(1, 7200, [] { return ToBits(0.25); })).at(0).bytes.size(), 20);
}

TEST(Block, SpendsNothingOnBitsThatSinglePrecisionLacks) {
  RandomData random(1);
  const auto noise = [&] {
    return ToBits(1 + static_cast<float>(random.Below(1 << 23)) / 0x1p23F);
  };
  EXPECT_LE(BytesPerSample({Regular(1, 7200, noise)}), 3);
}

TEST(Block, KeepsDecimalsSmallAmongNans) {
  RandomData random(1);
  const auto ratio = [&] {
    return random.OneIn(10) ? kPlainNanBits : ToBits(static_cast<double>(random.Below(100)) / 100);
  };
  EXPECT_LE(BytesPerSample({Regular(1, 7200, ratio)}), 1.5);
}

}  // namespace
}  // namespace gapless::codec
