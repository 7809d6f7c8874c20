#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "common/base/status.h"
#include "common/codec/block.h"
#include "common/codec/block_layout.h"
#include "common/codec/payload_column.h"
#include "common/codec/sequence.h"
#include "common/codec/value_column.h"

namespace gapless::codec {
namespace {

// A block's size is not quite in proportion to its rows, and a block that comes out too large must
// be encoded again. So the encoder aims a little below the limit.
constexpr size_t kAimedFillPercent = 97;

std::vector<Time> RowsOf(const Columns& columns) {
  std::vector<Time> rows;
  for (const Column& column : columns) {
    const auto times = column.points | std::views::transform(&Point::time);
    if (std::ranges::equal(rows, times)) continue;
    std::vector<Time> merged(rows.size() + times.size());
    merged.erase(std::ranges::set_union(rows, times, merged.begin()).out, merged.end());
    rows = std::move(merged);
  }
  return rows;
}

TimeRange RangeOfRows(std::span<const Time> rows) {
  return TimeRange::Closed(rows.front(), rows.back());
}

// The longest start of `rows` that has at most kMaxBlockSamples.
std::span<const Time> WithinSampleLimit(const Columns& columns, std::span<const Time> rows) {
  const auto has_payloads = [](const Column& column) { return !column.payloads.empty(); };
  if (rows.size() * columns.size() <= kMaxBlockSamples &&
      std::ranges::none_of(columns, has_payloads)) {
    return rows;
  }
  const auto fits = [&](Time last) {
    size_t samples = 0;
    size_t payload_bytes = 0;
    for (const Column& column : columns) {
      const std::span<const Point> points = PointsIn(column, TimeRange::Closed(rows.front(), last));
      samples += points.size();
      payload_bytes += PayloadBytesOf(points, column.payloads);
    }
    return WeightOf(samples, payload_bytes) <= kMaxBlockSamples;
  };
  if (fits(rows.back())) return rows;
  return {rows.begin(), std::ranges::partition_point(rows, fits)};
}

std::string EncodeNumbers(std::vector<uint64_t> numbers) {
  RangeEncoder encoder;
  EncodeSequence(encoder, numbers);
  return std::move(encoder).Finish();
}

std::string EncodeTimes(std::span<const Time> rows) {
  const auto is_uneven = [&](Time a, Time b) { return b - a != rows[1] - rows[0]; };
  if (std::ranges::adjacent_find(rows, is_uneven) == rows.end()) return {};
  std::vector<uint64_t> offsets(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) offsets[i] = (rows[i] - rows[0]).count();
  return EncodeNumbers(std::move(offsets));
}

// Which of the rows have a point.
std::string EncodePresence(std::span<const Time> rows, std::span<const Point> points) {
  std::vector<uint64_t> present(points.size());
  size_t row = 0;
  for (size_t i = 0; i < points.size(); ++i) {
    while (rows[row] < points[i].time) ++row;
    present[i] = row;
  }
  return EncodeNumbers(std::move(present));
}

void DescribePayloads(const Columns& columns, BlockHeader& header) {
  for (const Column& column : columns) {
    if (column.payloads.empty()) continue;
    for (const Point point : PointsIn(column, header.range)) {
      const std::string_view payload = column.payloads.Find(point.bits);
      if (!payload.empty()) header.kind = KindIn(payload);
      header.payload_bytes += payload.size();
    }
  }
}

Block EncodeRows(const Columns& columns, std::span<const Time> rows) {
  // The layout points into these, so they must not move.
  std::vector<std::string> pieces;
  pieces.reserve(1 + 2 * columns.size());
  BlockLayout layout{{.range = RangeOfRows(rows), .rows = rows.size()},
                     pieces.emplace_back(EncodeTimes(rows))};
  DescribePayloads(columns, layout.header);
  for (const Column& column : columns) {
    const std::span<const Point> points = PointsIn(column, layout.header.range);
    if (points.empty()) continue;
    layout.header.dimensions |= MaskOf(column.dimension);
    layout.header.samples += points.size();
    BlockLayout::Section& section = layout.columns.emplace_back();
    section.samples = points.size();
    if (points.size() < rows.size())
      section.rows = pieces.emplace_back(EncodePresence(rows, points));
    section.values = pieces.emplace_back(layout.header.kind == ValueKind::kFloat
                                             ? EncodeValues(points)
                                             : EncodePayloads(points, column.payloads));
  }
  return {layout.header, WriteLayout(layout)};
}

}  // namespace

std::vector<Block> EncodeBlocks(const Columns& columns, size_t max_bytes) {
  max_bytes = std::min(max_bytes, kMaxBlockBytes);
  const std::vector<Time> all_rows = RowsOf(columns);
  GAPLESS_CHECK(all_rows.empty() || kAllTime.Contains(RangeOfRows(all_rows)));
  std::vector<Block> blocks;
  size_t row_limit = kMaxBlockRows;
  for (std::span<const Time> rest = all_rows; !rest.empty();) {
    const auto rows = WithinSampleLimit(columns, rest.first(std::min(rest.size(), row_limit)));
    Block block = EncodeRows(columns, rows);
    const size_t rows_that_fit = rows.size() * max_bytes / block.bytes.size();
    row_limit = std::clamp<size_t>(rows_that_fit * kAimedFillPercent / 100, 1, kMaxBlockRows);
    if (block.bytes.size() > max_bytes && rows.size() > 1) continue;
    blocks.push_back(std::move(block));
    rest = rest.subspan(rows.size());
  }
  return blocks;
}

}  // namespace gapless::codec
