#include <gtest/gtest.h>

#include <random>

#include "common/codec/block.h"
#include "common/codec/checksum.h"
#include "common/codec/frame.h"
#include "common/codec/payload_buffer.h"
#include "tests/support/payloads.h"
#include "tests/unit/codec/random_data.h"

namespace gapless::codec {
namespace {

ValueKind KindFor(uint64_t seed) {
  return seed % 4 == 0 ? ValueKind::kExemplar : ValueKind::kHistogram;
}

Column RandomPayloadColumn(uint64_t seed, size_t rows) {
  RandomData random(seed);
  RandomPayloads payloads(KindFor(seed), seed);
  Column column;
  for (const Time time : random.Times(rows)) {
    const bool is_stale = random.OneIn(25);
    column.points.push_back(
        {time, is_stale ? kStaleMarkerBits : column.payloads.Add(payloads.Next())});
  }
  return column;
}

// Equal keys stand for equal payloads, but the table must also have them.
testing::AssertionResult SameWithPayloads(const Column& actual, const Column& expected) {
  if (actual != expected) return testing::AssertionFailure() << "the points differ";
  for (const Point point : expected.points) {
    if (actual.payloads.Find(point.bits) != expected.payloads.Find(point.bits)) {
      return testing::AssertionFailure() << "no payload at " << ToUnixMillis(point.time);
    }
  }
  return testing::AssertionSuccess();
}

Column ThroughBlocks(const Column& column, size_t max_bytes = kMaxBlockBytes) {
  Columns all;
  for (const Block& block : EncodeBlocks({column}, max_bytes)) {
    EXPECT_EQ(ValidateBlock(block.bytes).value(), block.header);
    all = Merge(std::move(all), DecodeBlock(block.bytes).value());
  }
  return all.at(0);
}

TEST(PayloadBlock, GivesBackEveryBit) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Column column = RandomPayloadColumn(seed, 1 + seed);
    ASSERT_TRUE(
        SameWithPayloads(ThroughBlocks(column, seed % 3 == 0 ? 500 : kMaxBlockBytes), column))
        << "seed " << seed;
  }
}

TEST(PayloadBlock, HoldsTheLargestHistogram) {
  std::mt19937_64 random(1);
  Histogram histogram{.is_float = true, .schema = kCustomBucketsSchema};
  for (size_t i = 0; i < kMaxBuckets; ++i) {
    histogram.positive.spans.push_back({0, i % 2 == 0 ? 2U : 0U});
    histogram.positive.counts.push_back(random() >> 2);
    histogram.custom_values.push_back(FromBits(i << 51 | random() >> 13));
  }
  ASSERT_EQ(histogram.Validate(), absl::OkStatus());
  Column column;
  column.points = {{kAllTime.first(), column.payloads.Add(PayloadOf(histogram))}};
  EXPECT_LE(PayloadOf(histogram).size(), kMaxPayloadBytes);
  EXPECT_TRUE(SameWithPayloads(ThroughBlocks(column), column));
}

TEST(PayloadBlock, DecodesToNoMoreThanABlockOfFloatsDoes) {
  std::map<int32_t, uint64_t> buckets;
  for (int32_t i = 0; i < 2000; ++i) buckets[i] = 1000;
  Column column;
  const uint64_t key = column.payloads.Add(PayloadOf(HistogramOf(buckets)));
  for (int i = 1; i <= 1100; ++i) column.points.push_back({FromUnixMillis(i), key});
  const std::vector<Block> blocks = EncodeBlocks({column});
  EXPECT_EQ(blocks.size(), 3);
  for (const Block& block : blocks) EXPECT_LE(block.header.weight(), kMaxBlockSamples);
}

TEST(PayloadBlock, IsValidOrRefusedWhateverItsBytes) {
  int refused = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    RandomData random(seed);
    std::string body = EncodeBlocks({RandomPayloadColumn(seed, 1 + seed % 8)}).front().bytes;
    body.resize(body.size() - kChecksumBytes);
    const std::string block = WithChecksum(random.Damage(body));
    const absl::StatusOr<Columns> columns = DecodeBlock(block);
    ASSERT_EQ(ValidateBlock(block).ok(), columns.ok()) << "seed " << seed;
    if (!columns.ok()) {
      ++refused;
    } else if (!columns->front().payloads.empty()) {
      ASSERT_TRUE(SameWithPayloads(ThroughBlocks(columns->front()), columns->front()));
    }
  }
  EXPECT_GT(refused, 500);
}

TEST(PayloadFrame, CarriesPayloadsAmongFloats) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    RandomData random(seed);
    std::vector<RandomPayloads> series;
    series.reserve(4);
    for (uint64_t i = 0; i < 4; ++i) series.emplace_back(KindFor(i), 4 * seed + i);
    FrameEncoder encoder;
    FrameDecoder decoder;
    for (const Time time : random.Times(40)) {
      SampleList sent{{{{PartId{9}, 1}, {time, random.Bits()}}}};
      for (uint32_t part = 0; part < series.size(); ++part) {
        if (random.OneIn(2)) continue;
        sent.samples.push_back(
            {{PartId{part}, 0},
             {time, random.OneIn(10) ? kStaleMarkerBits : sent.payloads.Add(series[part].Next())}});
      }
      const SampleList got = decoder.Decode(encoder.Encode(sent.samples, sent.payloads)).value();
      ASSERT_EQ(got.samples, sent.samples) << "seed " << seed;
      ASSERT_EQ(PayloadBytesOf(got.samples, got.payloads),
                PayloadBytesOf(sent.samples, sent.payloads));
    }
  }
}

TEST(PayloadBuffer, GivesBackEveryBit) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const Column column = RandomPayloadColumn(seed, 100);
    PayloadBuffer buffer;
    Column buffered;
    for (const Point point : column.points) {
      buffered.points.push_back({point.time, buffer.Append(column.payloads.Find(point.bits))});
    }
    buffer.Resolve(buffered);
    ASSERT_TRUE(SameWithPayloads(buffered, column)) << "seed " << seed;
    EXPECT_EQ(buffer.payload_bytes(), PayloadBytesOf(column.points, column.payloads));
  }
}

}  // namespace
}  // namespace gapless::codec
