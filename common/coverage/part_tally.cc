#include "common/coverage/part_tally.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "common/base/status.h"

namespace gapless::coverage {
namespace {

// Fewer rows do not show a cadence.
constexpr size_t kContextRows = Cadence::kNeighbours + 1;
constexpr size_t kEntriesPerRead = 4096;
// Reading an entry and a block take about as long as decoding this many samples.
constexpr int64_t kEntryCost = 32;
constexpr int64_t kBlockCost = 1024;

// Each series has a sample in each row.
bool IsFull(const codec::BlockHeader& block) {
  return block.samples == block.rows * std::popcount(block.dimensions);
}

}  // namespace

absl::StatusOr<Time> PartTally::FindStart(store::Snapshot& snapshot,
                                          const store::PartImage& part) const {
  Time start = tally_.range.after;
  for (size_t rows = 0; rows < kContextRows;) {
    GAPLESS_ASSIGN_OR_RETURN(const auto block, snapshot.LastBlock(part, {kAllTime.after, start}));
    if (!block) return kAllTime.after;
    start = block->range().after;
    if ((block->header.dimensions & chosen_) != 0) rows += block->header.rows;
  }
  return start;
}

absl::StatusOr<bool> PartTally::Read(store::Snapshot& snapshot, const store::PartImage& part,
                                     int64_t& budget) {
  if (!done_until_) {
    GAPLESS_ASSIGN_OR_RETURN(done_until_, FindStart(snapshot, part));
  }
  TimeRange rest{*done_until_, kAllTime.before};
  std::vector<store::BlockEntry> blocks;
  size_t rows_past_end = rows_past_end_;
  const auto is_past_end = [&](const store::BlockEntry& block) {
    return block.range().after >= tally_.range.before;
  };
  GAPLESS_RETURN_IF_ERROR(snapshot.ForEachBlock(part, rest, [&](const store::BlockEntry& block) {
    if ((block.header.dimensions & chosen_) == 0) return true;
    blocks.push_back(block);
    if (is_past_end(block)) rows_past_end += block.header.rows;
    if (rows_past_end < kContextRows && blocks.size() < kEntriesPerRead) return true;
    rest.before = block.range().before;
    return false;
  }));
  budget -= kEntryCost * (std::ssize(blocks) + 1);

  Columns head;
  if (part.head_range().Overlaps(rest)) {
    head = store::PartSlice{.covered = rest, .head = part.head()}.DecodeHead(chosen_);
    budget -= static_cast<int64_t>(CountSamples(head));
  }
  for (const store::BlockEntry& block : blocks) {
    const Columns before = Slice(head, {*done_until_, block.range().after});
    Count(before);
    Follow(before);
    GAPLESS_RETURN_IF_ERROR(AddBlock(snapshot, part, block, head, budget));
    done_until_ = block.range().before;
    if (is_past_end(block)) rows_past_end_ += block.header.rows;
    if (budget <= 0 && &block != &blocks.back()) return false;
  }
  if (rest.before < kAllTime.before && rows_past_end_ < kContextRows) return false;
  head = Slice(head, {*done_until_, rest.before});
  Count(head);
  Follow(head);
  EndRuns(kAllDimensions);
  return true;
}

std::optional<Millis> PartTally::SteadyTolerance(const store::BlockEntry& block) const {
  if (max_interval_) return block.longest_silence <= *max_interval_ ? max_interval_ : std::nullopt;
  if (block.header.rows < kContextRows) return std::nullopt;
  const Millis mean = block.range().length() / static_cast<int64_t>(block.header.rows - 1);
  // Stricter than the tolerance, since missed samples raise the mean too.
  if (4 * block.longest_silence > 5 * mean) return std::nullopt;
  return Cadence::Tolerance(mean);
}

absl::Status PartTally::AddBlock(store::Snapshot& snapshot, const store::PartImage& part,
                                 const store::BlockEntry& block, const Columns& head,
                                 int64_t& budget) {
  const codec::BlockHeader& header = block.header;
  const DimensionMask chosen = header.dimensions & chosen_;
  const size_t series = std::popcount(chosen);
  // A seal since the last snapshot may have merged the block with one that is counted already.
  const TimeRange rest = header.range.Intersect({*done_until_, kAllTime.before});
  const Columns late = Slice(head, rest);
  Count(late);

  const bool is_described = chosen == header.dimensions || IsFull(header);
  const std::optional<Millis> tolerance = is_described ? SteadyTolerance(block) : std::nullopt;
  if (tolerance) {
    EndRuns(kAllDimensions);
    tally_.runs.Add({header.range.first(), header.range.before, *tolerance, *tolerance});
    if (!tally_.range.Overlaps(rest)) return absl::OkStatus();
    if (tally_.range.Intersect(rest) == header.range) {
      tally_.samples += IsFull(header) ? header.rows * series : header.samples;
      return absl::OkStatus();
    }
  }

  const bool one_tells_all = IsFull(header) && late.empty() && header.rows >= kContextRows;
  const DimensionMask wanted = one_tells_all ? MaskOf(std::countr_zero(chosen)) : chosen;
  GAPLESS_ASSIGN_OR_RETURN(Columns columns, snapshot.DecodeBlock(part, block, wanted));
  ++tally_.decoded_blocks;
  budget -= kBlockCost + static_cast<int64_t>(CountSamples(columns));
  if (rest != header.range) columns = Slice(columns, rest);
  Count(columns, one_tells_all ? series : 1);
  if (tolerance) return absl::OkStatus();
  EndRuns(chosen & ~wanted);
  Follow(Merge(std::move(columns), late));
  return absl::OkStatus();
}

void PartTally::Count(const Columns& columns, size_t copies) {
  for (const Column& column : columns) {
    tally_.samples += copies * PointsIn(column, tally_.range).size();
  }
}

void PartTally::Follow(const Columns& columns) {
  for (const Column& column : columns) {
    auto [entry, is_first] = open_.try_emplace(column.dimension);
    auto& [cadence, run] = entry->second;
    for (std::span<const Point> ahead = column.points; !ahead.empty(); ahead = ahead.subspan(1)) {
      const Time time = ahead.front().time;
      const Cadence behind = cadence;
      const bool follows_silence =
          max_interval_ ? time - run.last > *max_interval_ : cadence.Take(ahead);
      if (follows_silence && !is_first) {
        run.tolerance_after = max_interval_.value_or(behind.ToleranceBehind());
        tally_.runs.Add(run);
      }
      if (std::exchange(is_first, false) || follows_silence) {
        run.first = time;
        run.tolerance_before = max_interval_.value_or(Cadence::ToleranceAhead(ahead));
      }
      run.last = time;
    }
  }
}

void PartTally::EndRuns(DimensionMask dimensions) {
  std::erase_if(open_, [&](const auto& entry) {
    if ((dimensions & MaskOf(entry.first)) == 0) return false;
    Run run = entry.second.run;
    run.tolerance_after = max_interval_.value_or(entry.second.cadence.ToleranceBehind());
    tally_.runs.Add(run);
    return true;
  });
}

}  // namespace gapless::coverage
