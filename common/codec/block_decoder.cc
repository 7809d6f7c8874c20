#include <algorithm>
#include <bit>
#include <bitset>
#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "common/base/status.h"
#include "common/codec/block.h"
#include "common/codec/block_layout.h"
#include "common/codec/payload_column.h"
#include "common/codec/sequence.h"
#include "common/codec/value_column.h"

namespace gapless::codec {
namespace {

// Empty unless the bytes hold `count` numbers that rise strictly.
std::vector<uint64_t> DecodeRising(std::string_view bytes, size_t count) {
  RangeDecoder decoder(bytes);
  std::vector<uint64_t> numbers = DecodeSequence(decoder, count);
  if (numbers.size() != count ||
      std::ranges::adjacent_find(numbers, std::greater_equal()) != numbers.end()) {
    numbers.clear();
  }
  return numbers;
}

// The parts of one target have the same times and come one after another, so each thread keeps
// the last ones that it decoded. The result lasts until its next call.
std::span<const uint64_t> DecodeOffsets(std::string_view bytes, size_t rows) {
  thread_local std::string last_bytes;
  thread_local std::vector<uint64_t> offsets;
  if (bytes != last_bytes || rows != offsets.size()) {
    offsets = DecodeRising(bytes, rows);
    last_bytes = bytes;
  }
  return offsets;
}

// The time of each row, and the rows of each column: all that can be wrong in a block of floats.
class Timeline {
 public:
  static absl::StatusOr<Timeline> Of(const BlockLayout& layout) {
    Timeline timeline;
    if (!timeline.ReadTimes(layout)) return DamagedBlock("its times contradict its header");
    if (!timeline.ReadPresence(layout)) return DamagedBlock("its columns contradict its rows");
    return timeline;
  }

  bool IsFull(size_t column) const { return present_.empty() || present_[column].empty(); }

  Fingerprint FingerprintOf(size_t column, size_t samples, TimeRange range) const {
    const bool is_full = IsFull(column);
    Fingerprint times;
    for (size_t i = 0; i < samples; ++i) {
      const Time time = TimeOf(is_full ? i : present_[column][i]);
      if (range.Contains(time)) times.AddTime(time);
    }
    return times;
  }

  void SetTimes(size_t column, std::span<Point> points) const {
    const bool is_full = IsFull(column);
    if (is_full && offsets_.empty()) {
      Time next = first_;
      for (Point& point : points) point.time = std::exchange(next, next + Millis(interval_));
      return;
    }
    for (size_t i = 0; i < points.size(); ++i) {
      points[i].time = TimeOf(is_full ? i : present_[column][i]);
    }
  }

  Millis LongestSilence() const {
    uint64_t longest = interval_;
    for (size_t row = 1; row < offsets_.size(); ++row) {
      longest = std::max(longest, offsets_[row] - offsets_[row - 1]);
    }
    return Millis(longest);
  }

  // For those who do not ask which rows each column has.
  static Timeline OfRows(const BlockLayout& layout) {
    Timeline timeline;
    timeline.ReadTimes(layout);
    return timeline;
  }

 private:
  Time TimeOf(size_t row) const {
    return first_ + Millis(offsets_.empty() ? row * interval_ : offsets_[row]);
  }

  bool ReadTimes(const BlockLayout& layout) {
    const BlockHeader& header = layout.header;
    first_ = header.range.first();
    const uint64_t last_offset = (header.range.before - first_).count();
    if (layout.times.empty()) {
      interval_ = header.rows == 1 ? 0 : last_offset / (header.rows - 1);
      return interval_ * (header.rows - 1) == last_offset;
    }
    offsets_ = DecodeOffsets(layout.times, header.rows);
    return !offsets_.empty() && offsets_.front() == 0 && offsets_.back() == last_offset;
  }

  bool ReadPresence(const BlockLayout& layout) {
    const size_t rows = layout.header.rows;
    if (layout.header.samples == rows * layout.columns.size()) return true;
    std::bitset<kMaxBlockRows> used;
    for (const BlockLayout::Section& column : layout.columns) {
      std::vector<uint64_t>& present = present_.emplace_back();
      if (column.samples == rows) {
        used.set();
        continue;
      }
      present = DecodeRising(column.rows, column.samples);
      if (present.empty() || present.back() >= rows) return false;
      for (const uint64_t row : present) used[row] = true;
    }
    return used.count() >= rows;
  }

  Time first_;
  uint64_t interval_ = 0;
  std::span<const uint64_t> offsets_;           // Empty when `interval_` gives them.
  std::vector<std::vector<uint64_t>> present_;  // Empty for a full column, or a full block.
};

}  // namespace

absl::StatusOr<BlockHeader> ReadBlockHeader(std::string_view block) {
  GAPLESS_ASSIGN_OR_RETURN(const BlockLayout layout, ReadLayout(block));
  return layout.header;
}

absl::StatusOr<BlockHeader> ValidateBlock(std::string_view block) {
  GAPLESS_ASSIGN_OR_RETURN(const BlockLayout layout, ReadLayout(block));
  GAPLESS_RETURN_IF_ERROR(layout.header.kind == ValueKind::kFloat ? Timeline::Of(layout).status()
                                                                  : DecodeBlock(block).status());
  return layout.header;
}

RowTimes DescribeRows(std::string_view block) {
  // As in DecodeOffsets, the last block mostly had the same times.
  thread_local std::tuple<TimeRange, size_t, std::string> last;
  thread_local RowTimes described;
  const BlockLayout layout = ReadLayout(block).value();
  const TimeRange range = layout.header.range;
  const size_t rows = layout.header.rows;
  if (last != std::tie(range, rows, layout.times)) {
    const Timeline timeline = Timeline::OfRows(layout);
    described = {timeline.LongestSilence(), timeline.FingerprintOf(0, rows, range).hash};
    last = std::tie(range, rows, layout.times);
  }
  return described;
}

absl::Status AddTimes(std::string_view block, TimeRange range,
                      std::span<Fingerprint, kMaxDimensions> times) {
  GAPLESS_ASSIGN_OR_RETURN(const BlockLayout layout, ReadLayout(block));
  GAPLESS_ASSIGN_OR_RETURN(const Timeline timeline, Timeline::Of(layout));
  std::optional<Fingerprint> of_all_rows;
  DimensionMask rest = layout.header.dimensions;
  for (size_t i = 0; rest != 0; ++i, rest &= rest - 1) {
    const Fingerprint column = timeline.IsFull(i) && of_all_rows
                                   ? *of_all_rows
                                   : timeline.FingerprintOf(i, layout.columns[i].samples, range);
    if (timeline.IsFull(i)) of_all_rows = column;
    times[std::countr_zero(rest)] += column;
  }
  return absl::OkStatus();
}

absl::StatusOr<Columns> DecodeBlock(std::string_view block, DimensionMask wanted, Detail detail) {
  GAPLESS_ASSIGN_OR_RETURN(const BlockLayout layout, ReadLayout(block));
  GAPLESS_ASSIGN_OR_RETURN(const Timeline timeline, Timeline::Of(layout));
  Columns columns;
  size_t payload_bytes = layout.header.payload_bytes;
  DimensionMask rest = layout.header.dimensions;
  for (size_t i = 0; rest != 0; ++i, rest &= rest - 1) {
    const auto dimension = static_cast<DimensionId>(std::countr_zero(rest));
    if ((wanted & MaskOf(dimension)) == 0) continue;
    const BlockLayout::Section& section = layout.columns[i];
    Column& column = columns.emplace_back(Column{dimension, std::vector<Point>(section.samples)});
    timeline.SetTimes(i, column.points);
    if (layout.header.kind == ValueKind::kFloat) {
      if (detail == Detail::kPresence && AreFreeOfStaleMarkers(section.values)) continue;
      DecodeValues(section.values, column.points);
    } else if (!DecodePayloads(section.values, layout.header.kind, column, payload_bytes)) {
      return DamagedBlock("a payload is not valid");
    }
  }
  if (!columns.empty() && payload_bytes != 0) {
    return DamagedBlock("its payloads contradict its header");
  }
  return columns;
}

}  // namespace gapless::codec
