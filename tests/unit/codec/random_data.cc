#include "tests/unit/codec/random_data.h"

#include <algorithm>
#include <array>
#include <limits>

namespace gapless::codec {

std::vector<Time> RandomData::Times(size_t count) {
  const uint64_t interval = 1 + Magnitude(20);
  const uint64_t jitter = OneIn(2) ? 1 : 1 + Below(interval);
  const uint64_t jitter_rarity = 1 + Magnitude(6);
  const uint64_t gap_rarity = 1 + Magnitude(14);
  std::vector<Time> times;
  uint64_t due = 0;
  for (size_t i = 0; i < count; ++i) {
    due += interval + (OneIn(gap_rarity) ? Magnitude(28) : 0);
    times.emplace_back(Millis(due + (OneIn(jitter_rarity) ? Below(jitter) : 0)));
  }
  const Millis lowest = kAllTime.first() - times.front();
  const Millis highest = kAllTime.before - times.back();
  const std::array shifts{lowest, highest, Millis(Below(highest.count()))};
  const Millis shift = shifts[Below(shifts.size())];
  for (Time& time : times) time += shift;
  if (OneIn(10)) times.front() = kAllTime.first();
  if (OneIn(10)) times.back() = kAllTime.before;
  return times;
}

uint64_t RandomData::OddValue() {
  using Limits = std::numeric_limits<double>;
  const std::array values{ToBits(0),
                          ToBits(Limits::infinity()),
                          ToBits(Limits::max()),
                          ToBits(Limits::min()),
                          ToBits(Limits::denorm_min()),
                          ToBits(0x1p53),
                          ToBits(0x1p62),
                          ToBits(0x1p63),
                          ToBits(0x1p64),
                          kStaleMarkerBits,
                          kPlainNanBits,
                          kPlainNanBits | Bits(),
                          Bits()};
  return values[Below(values.size())] ^ (Below(2) << 63);
}

std::vector<uint64_t> RandomData::Values(size_t count) {
  enum Shape : uint8_t { kConstant, kRamp, kCounter, kWalk, kGauge, kCycle, kFloat, kNoise, kOdd };
  const auto shape = static_cast<Shape>(Below(kOdd + 1));
  double scale = 1;
  for (uint64_t digits = OneIn(2) ? 0 : Below(24); digits > 0; --digits) scale *= 10;
  const double sign = OneIn(4) ? -1 : 1;
  const bool is_inexact = OneIn(3);
  const uint64_t unit = OneIn(2) ? 1 : 1 + Magnitude(13);
  const uint64_t spread = 1 + Magnitude(30);
  const uint64_t change_rarity = OneIn(2) ? 1 : 1 + Magnitude(8);
  const uint64_t odd_rarity = OneIn(3) ? 1 + Magnitude(9) : UINT64_MAX;
  const size_t period = 1 + Magnitude(6);
  uint64_t level = Magnitude(OneIn(8) ? 62 : 40);

  std::vector<uint64_t> values;
  for (size_t i = 0; i < count; ++i) {
    if (i > 0 && !OneIn(change_rarity)) {
      values.push_back(values.back());
      continue;
    }
    if (shape == kRamp) level += spread;
    if (shape == kCounter) level = OneIn(500) ? 0 : level + Below(spread) * unit;
    if (shape == kWalk) level += (Below(spread) - spread / 2) * unit;
    if (shape == kGauge || shape == kCycle || shape == kFloat) level = Below(spread) * unit;
    const double whole = sign * static_cast<double>(static_cast<int64_t>(level));
    uint64_t bits = ToBits(is_inexact ? whole * (1 / scale) : whole / scale);
    if (shape == kCycle && i >= period) bits = values[i - period];
    if (shape == kFloat) bits = ToBits(static_cast<float>(whole / 7));
    if (shape == kNoise) bits = Bits();
    if (shape == kOdd || OneIn(odd_rarity)) bits = OddValue();
    values.push_back(bits);
  }
  return values;
}

std::vector<Point> RandomData::Points(const std::vector<Time>& times) {
  std::vector<Point> points;
  for (const uint64_t bits : Values(times.size())) points.push_back({times[points.size()], bits});
  return points;
}

Columns RandomData::Part(size_t max_rows, size_t max_dimensions) {
  const std::vector<Time> shared = Times(1 + Below(OneIn(4) ? 4 : max_rows));
  DimensionMask dimensions = 0;
  for (size_t i = Below(max_dimensions) + 1; i > 0; --i) {
    dimensions |= MaskOf(OneIn(4) ? Below(kMaxDimensions) : i - 1);
  }
  const bool is_ragged = OneIn(2);
  Columns columns;
  for (; dimensions != 0; dimensions &= dimensions - 1) {
    std::vector<Time> times = shared;
    if (is_ragged && OneIn(6)) times = Times(1 + Below(max_rows));
    if (is_ragged && OneIn(3)) times.resize(1 + Below(times.size()));
    if (is_ragged && OneIn(2)) {
      const Time kept = times[Below(times.size())];
      const uint64_t rarity = 1 + Magnitude(5);
      std::erase_if(times, [&](Time time) { return time != kept && OneIn(rarity); });
    }
    columns.push_back({static_cast<DimensionId>(std::countr_zero(dimensions)), Points(times)});
  }
  return columns;
}

std::vector<std::vector<Sample>> RandomData::Batches(size_t max_rows) {
  std::vector<Sample> samples;
  for (uint64_t parts = 1 + Below(4); parts > 0; --parts) {
    const auto part = static_cast<PartId>(Magnitude(32));
    for (const auto& [dimension, points, payloads] : Part(max_rows, 5)) {
      for (const Point& point : points) samples.push_back({{part, dimension}, point});
    }
  }
  if (OneIn(2)) std::ranges::stable_sort(samples, {}, [](const Sample& s) { return s.point.time; });
  if (OneIn(4)) std::ranges::shuffle(samples, random_);
  std::vector<std::vector<Sample>> batches;
  const uint64_t cut_rarity = 1 + Magnitude(9);
  for (const Sample& sample : samples) {
    if (batches.empty() || OneIn(cut_rarity)) batches.emplace_back();
    batches.back().push_back(sample);
  }
  return batches;
}

std::string RandomData::Damage(std::string bytes) {
  do {
    char& byte = bytes[Below(bytes.size())];
    byte = static_cast<char>(byte ^ (OneIn(2) ? 1U << Below(8) : 1 + Below(255)));
  } while (OneIn(3));
  return bytes;
}

}  // namespace gapless::codec
