#include "common/codec/frame.h"
#include "tests/support/same.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "common/base/status.h"
#include "common/codec/checksum.h"
#include "common/codec/frame_model.h"
#include "tests/support/trace.h"
#include "tests/unit/codec/random_data.h"

namespace gapless::codec {
namespace {

using Samples = std::vector<Sample>;
using ::testing::HasSubstr;

constexpr Time kNow = FromUnixMillis(1'800'000'000'000);

class Link {
 public:
  std::string Send(const Samples& samples) {
    std::string frame = encoder_.Encode(samples);
    EXPECT_LE(frame.size(), samples.size() * kMaxFrameBytesPerSample);
    const auto decoded = decoder_.Decode(frame);
    EXPECT_TRUE(decoded.ok() && decoded->samples == samples) << decoded.status();
    return frame;
  }

 private:
  FrameEncoder encoder_;
  FrameDecoder decoder_;
};

bool StartsAfresh(const std::string& frame) { return FrameDecoder().Decode(frame).ok(); }

Samples Row(size_t first_part, size_t parts, Time time) {
  Samples samples;
  for (size_t i = 0; i < parts; ++i) {
    samples.push_back({{static_cast<PartId>(first_part + i)}, {time, ToBits(1)}});
  }
  return samples;
}

double FrameBytesPerSample(Arrival arrival) {
  Link link;
  size_t bytes = 0;
  for (const Samples& batch : RecordedTrace().Batches(arrival)) bytes += link.Send(batch).size();
  return static_cast<double>(bytes) / static_cast<double>(RecordedTrace().samples());
}

TEST(Frame, CarriesTheTraceInFewBytesHoweverItArrives) {
  EXPECT_LE(FrameBytesPerSample(Arrival::kRows), 0.28);
  EXPECT_LE(FrameBytesPerSample(Arrival::kSeries), 0.36);
  EXPECT_LE(FrameBytesPerSample(Arrival::kTargets), 0.32);
  EXPECT_LE(FrameBytesPerSample(Arrival::kShards), 0.31);
  EXPECT_LE(FrameBytesPerSample(Arrival::kSubsets), 1.4);
}

TEST(Frame, RoundTripsRandomStreams) {
  for (uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Link link;
    for (const Samples& batch : RandomData(seed).Batches(200)) link.Send(batch);
  }
}

TEST(Frame, KeepsToItsSizeLimitWhenNothingIsAsExpected) {
  const Sample far{{static_cast<PartId>(UINT32_MAX), kMaxDimensions - 1},
                   {kAllTime.before, 0x8000'0000'0001'0001}};
  const Sample near{{}, {kAllTime.first(), 0x7fff'ffff'ffff'ffff}};
  EXPECT_EQ(Link().Send({far}).size(), kMaxFrameBytesPerSample);
  Link().Send({far, near, far, near});

  Link trained;
  for (size_t first = 0; first < 2000; first += 1000)
    trained.Send(Row(first, 1000, near.point.time));
  EXPECT_TRUE(StartsAfresh(trained.Send({far})));
}

TEST(Frame, StartsAfreshAtTheLimitOfSeries) {
  Link link;
  for (size_t first = 0; first <= kMaxFrameSeries; first += kMaxFrameSamples) {
    EXPECT_EQ(StartsAfresh(link.Send(Row(first, kMaxFrameSamples, kNow))),
              first % kMaxFrameSeries == 0);
  }
}

// The most series that a coder holds in three hours of 1,000 at a time, `churn` of them new.
size_t PeakSeries(size_t churn) {
  Link link;
  size_t held = 0;
  size_t peak = 0;
  for (size_t row = 0; row < 720; ++row) {
    const Samples samples = Row(row * churn, 1000, kNow + std::chrono::seconds(15 * row));
    held = StartsAfresh(link.Send(samples)) ? samples.size() : held + churn;
    peak = std::max(peak, held);
  }
  return peak;
}

TEST(Frame, ForgetsSeriesThatHaveEnded) {
  EXPECT_LE(PeakSeries(50), 8'000);
  EXPECT_LE(PeakSeries(1000), 110'000);
}

TEST(Frame, RemembersSeriesThatGoOn) {
  Link link;
  for (size_t row = 0; row < 200; ++row) {
    const Samples samples = Row(row % 2 * 5000, 5000, kNow + std::chrono::minutes(row));
    EXPECT_EQ(StartsAfresh(link.Send(samples)), row == 0);
  }
}

TEST(Frame, AfterAMissedOneIsRefusedUntilAFreshStart) {
  FrameEncoder encoder;
  FrameDecoder decoder;
  const Samples row = Row(0, 3, kNow);
  ASSERT_TRUE(decoder.Decode(encoder.Encode(row)).ok());
  const std::string second = encoder.Encode(row);
  EXPECT_THAT(MessageOf(decoder.Decode(encoder.Encode(row)).status()), HasSubstr("not follow"));
  EXPECT_FALSE(decoder.Decode(second).ok());
  EXPECT_TRUE(Same(decoder.Decode(FrameEncoder().Encode(row)).value().samples, row));
}

TEST(DamagedFrame, IsRefusedByItsChecksum) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    RandomData random(seed);
    const std::string frame = FrameEncoder().Encode(random.Batches(20).front());
    for (size_t size = 0; size < frame.size(); ++size) {
      ASSERT_TRUE(absl::IsDataLoss(FrameDecoder().Decode(frame.substr(0, size)).status()));
      const std::string damaged = random.Damage(frame);
      ASSERT_TRUE(damaged == frame || absl::IsDataLoss(FrameDecoder().Decode(damaged).status()));
    }
  }
}

bool IsWithinLimits(const Samples& samples) {
  return samples.size() <= kMaxFrameSamples && std::ranges::all_of(samples, [](const Sample& s) {
           return kAllTime.Contains(s.point.time) && s.series.dimension < kMaxDimensions;
         });
}

TEST(DamagedFrame, WithARepairedChecksumYieldsOnlyPossibleSamples) {
  size_t accepted = 0;
  size_t refused = 0;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    RandomData random(seed);
    FrameEncoder encoder;
    FrameDecoder decoder;
    for (const Samples& batch : random.Batches(20)) {
      std::string body = encoder.Encode(batch);
      body.resize(body.size() - kChecksumBytes);
      if (random.OneIn(3)) body = random.Damage(body);
      if (random.OneIn(10)) body.resize(random.Below(body.size()));
      const auto samples = decoder.Decode(WithChecksum(body));
      ASSERT_TRUE(samples.ok() ? IsWithinLimits(samples->samples)
                               : absl::IsDataLoss(samples.status()))
          << "seed " << seed;
      ++(samples.ok() ? accepted : refused);
    }
  }
  EXPECT_GT(accepted, 1000);
  EXPECT_GT(refused, 1000);
}

// A frame from an encoder that keeps to no limit.
std::string Forge(FrameModel& model, uint8_t number, const Samples& samples) {
  RangeEncoder encoder;
  encoder.Digit(number, kFrameNumberBits);
  CodePlain(encoder, samples.size() - 1);
  for (Sample sample : samples) model.Code(encoder, model.series().size(), sample);
  return WithChecksum(std::move(encoder).Finish());
}

std::string ErrorOfForged(const Samples& samples) {
  FrameModel model;
  return MessageOf(FrameDecoder().Decode(Forge(model, 0, samples)).status());
}

TEST(ForgedFrame, IsRefusedPastTheLimitsOfASample) {
  EXPECT_EQ(ErrorOfForged(Row(0, kMaxFrameSamples, kNow)), "");
  EXPECT_THAT(ErrorOfForged(Row(0, kMaxFrameSamples + 1, kNow)), HasSubstr("too many"));
  EXPECT_THAT(ErrorOfForged({{{PartId{}, kMaxDimensions}, {kNow}}}), HasSubstr("out of bounds"));
  for (const int64_t time : {int64_t{0}, int64_t{-1}, INT64_MAX}) {
    EXPECT_THAT(ErrorOfForged(Row(0, 1, FromUnixMillis(time))), HasSubstr("out of bounds"));
  }
}

TEST(ForgedFrame, IsRefusedPastTheLimitOfSeries) {
  FrameModel model;
  FrameDecoder decoder;
  uint8_t number = 0;
  for (size_t first = 0; first <= kMaxFrameSeries; first += kMaxFrameSamples) {
    const std::string frame = Forge(model, number, Row(first, kMaxFrameSamples, kNow));
    ASSERT_EQ(decoder.Decode(frame).ok(), first < kMaxFrameSeries);
    number = NextFrameNumber(number);
  }
}

}  // namespace
}  // namespace gapless::codec
