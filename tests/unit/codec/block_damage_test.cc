#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "common/base/status.h"
#include "common/codec/block.h"
#include "common/codec/block_layout.h"
#include "common/codec/checksum.h"
#include "common/codec/sequence.h"
#include "tests/unit/codec/header_of.h"
#include "tests/unit/codec/random_data.h"

namespace gapless::codec {
namespace {

using ::testing::HasSubstr;

std::string RandomBlock(RandomData& random) { return EncodeBlocks(random.Part(60, 4)).at(0).bytes; }

std::string BodyOf(const std::string& block) {
  return block.substr(0, block.size() - kChecksumBytes);
}

bool IsRefusedByAll(const std::string& block) {
  return absl::IsDataLoss(ReadBlockHeader(block).status()) &&
         absl::IsDataLoss(ValidateBlock(block).status()) &&
         absl::IsDataLoss(DecodeBlock(block).status());
}

TEST(DamagedBlock, IsRefusedWhenCutOrExtendedEvenWithARepairedChecksum) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    RandomData random(seed);
    const std::string block = RandomBlock(random);
    const std::string body = BodyOf(block);
    for (size_t size = 0; size < block.size(); ++size) {
      ASSERT_TRUE(IsRefusedByAll(block.substr(0, size))) << size;
    }
    for (size_t size = 0; size < body.size(); ++size) {
      ASSERT_TRUE(IsRefusedByAll(WithChecksum(body.substr(0, size)))) << size;
    }
    ASSERT_TRUE(IsRefusedByAll(WithChecksum(body + '\0')));
  }
}

TEST(DamagedBlock, IsRefusedByItsChecksum) {
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    RandomData random(seed);
    const std::string block = RandomBlock(random);
    const std::string damaged = random.Damage(block);
    ASSERT_TRUE(damaged == block || IsRefusedByAll(damaged)) << "seed " << seed;
  }
}

void ExpectSound(const Columns& columns, const BlockHeader& header) {
  ASSERT_EQ(HeaderOf(columns), header);
  ASSERT_TRUE(kAllTime.Contains(header.range));
  for (const auto& [dimension, points, payloads] : columns) {
    ASSERT_EQ(std::ranges::adjacent_find(points, std::greater_equal(), &Point::time), points.end());
  }
}

TEST(DamagedBlock, WithARepairedChecksumIsValidExactlyWhenItDecodesToWhatItsHeaderSays) {
  size_t accepted = 0;
  size_t refused = 0;
  for (uint64_t seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomData random(seed);
    const std::string body = BodyOf(RandomBlock(random));
    for (int round = 0; round < 100; ++round) {
      const std::string block = WithChecksum(random.Damage(body));
      const auto header = ValidateBlock(block);
      const auto columns = DecodeBlock(block);
      ASSERT_EQ(header.status(), columns.status());
      if (header.ok()) ExpectSound(*columns, *header);
      ++(header.ok() ? accepted : refused);
    }
  }
  EXPECT_GT(accepted, 5000);
  EXPECT_GT(refused, 5000);
}

std::string Sequence(std::vector<uint64_t> numbers) {
  RangeEncoder encoder;
  EncodeSequence(encoder, numbers);
  return std::move(encoder).Finish();
}

// A block of four rows, 10 ms apart, that each test makes lie in some way.
class LyingBlock : public ::testing::Test {
 protected:
  using Lie = std::function<void(BlockLayout&)>;

  std::string ErrorOf(const Lie& lie) const {
    BlockLayout layout{{TimeRange::Closed(FromUnixMillis(10), FromUnixMillis(40)), 0b11, 4, 4},
                       {},
                       {{2, first_rows_}, {2, last_rows_}}};
    lie(layout);
    const std::string block = WriteLayout(layout);
    EXPECT_EQ(ValidateBlock(block).status(), DecodeBlock(block, 0).status());
    return MessageOf(ValidateBlock(block).status());
  }

  std::string ErrorOfTimes(std::vector<uint64_t> offsets) const {
    const std::string times = Sequence(std::move(offsets));
    return ErrorOf([&](BlockLayout& layout) { layout.times = times; });
  }

  std::string ErrorOfLastRows(std::vector<uint64_t> present) const {
    const std::string rows = Sequence(std::move(present));
    return ErrorOf([&](BlockLayout& layout) { layout.columns[1].rows = rows; });
  }

 private:
  std::string first_rows_ = Sequence({0, 1});
  std::string last_rows_ = Sequence({2, 3});
};

TEST_F(LyingBlock, AboutItsSizeIsRefused) {
  EXPECT_EQ(ErrorOf([](BlockLayout&) {}), "");
  for (const size_t rows : {size_t{0}, size_t{32}, kMaxBlockRows + 1, SIZE_MAX}) {
    EXPECT_THAT(ErrorOf([&](BlockLayout& l) { l.header.rows = rows; }), HasSubstr("count of rows"));
  }
  for (const size_t samples : {size_t{0}, size_t{3}, size_t{5}, size_t{9}, SIZE_MAX}) {
    EXPECT_THAT(ErrorOf([&](BlockLayout& l) { l.header.samples = samples; }), HasSubstr("samples"));
  }
  EXPECT_THAT(ErrorOf([](BlockLayout& l) { l.header.dimensions = 0; }), HasSubstr("samples"));
  EXPECT_THAT(ErrorOf([](BlockLayout& l) { l.columns[0].samples = 5; }), HasSubstr("a column's"));
  const std::string values(kMaxBlockBytes, 'x');
  EXPECT_THAT(ErrorOf([&](BlockLayout& l) { l.columns[0].values = values; }), HasSubstr("long"));
  EXPECT_THAT(ErrorOf([](BlockLayout& l) {
                l.header = {kAllTime, kAllDimensions, kMaxBlockRows, 64 * kMaxBlockRows};
              }),
              HasSubstr("count of samples is out of bounds"));
}

TEST_F(LyingBlock, AboutItsTimesIsRefused) {
  for (const int64_t after : {int64_t{-1}, int64_t{-2}, int64_t{1} << 46, INT64_MAX - 31}) {
    const TimeRange range{FromUnixMillis(after), FromUnixMillis(after + 31)};
    EXPECT_THAT(ErrorOf([&](BlockLayout& l) { l.header.range = range; }), HasSubstr("bounds"));
  }
  EXPECT_THAT(ErrorOf([](BlockLayout& l) { l.header.range.before += Millis(1); }),
              HasSubstr("times contradict"));
  EXPECT_EQ(ErrorOfTimes({0, 1, 2, 30}), "");
  EXPECT_THAT(ErrorOfTimes({1, 2, 3, 30}), HasSubstr("times contradict"));
  EXPECT_THAT(ErrorOfTimes({0, 1, 2, 29}), HasSubstr("times contradict"));
  EXPECT_THAT(ErrorOfTimes({0, 2, 2, 30}), HasSubstr("times contradict"));
  EXPECT_THAT(ErrorOfTimes({0, 2, 31, 30}), HasSubstr("times contradict"));
}

TEST_F(LyingBlock, IsRefusedRightAfterAValidOneWithTheSameTimes) {
  const std::string times = Sequence({0, 1, 2, 30});
  const std::array<Lie, 2> lies{[](BlockLayout& l) { l.header.rows = 3; },
                                [](BlockLayout& l) { l.header.range.before += Millis(3); }};
  for (const Lie& lie : lies) {
    EXPECT_EQ(ErrorOfTimes({0, 1, 2, 30}), "");
    EXPECT_THAT(ErrorOf([&](BlockLayout& layout) {
                  layout.times = times;
                  lie(layout);
                }),
                HasSubstr("times contradict"));
  }
}

TEST_F(LyingBlock, AboutWhichRowsHaveSamplesIsRefused) {
  EXPECT_THAT(ErrorOfLastRows({1, 3}), HasSubstr("columns contradict"));
  EXPECT_THAT(ErrorOfLastRows({3, 2}), HasSubstr("columns contradict"));
  EXPECT_THAT(ErrorOfLastRows({3, 3}), HasSubstr("columns contradict"));
  EXPECT_THAT(ErrorOfLastRows({2, 4}), HasSubstr("columns contradict"));
}

TEST(NewerBlock, IsRefusedByItsVersion) {
  const std::string block = WithChecksum("\x03 laid out in some other way");
  for (const absl::Status& status : {ReadBlockHeader(block).status(), ValidateBlock(block).status(),
                                     DecodeBlock(block).status()}) {
    EXPECT_TRUE(absl::IsUnimplemented(status));
    EXPECT_THAT(MessageOf(status), HasSubstr("version 3"));
  }
}

}  // namespace
}  // namespace gapless::codec
