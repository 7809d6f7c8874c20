#include "common/replication/send/answer.h"

#include <algorithm>
#include <vector>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::replication {
namespace {

constexpr size_t kAnswerOverheadBytes = 24;
constexpr size_t kMaxAnswerSamples = kMaxBatchSamples / 16;

void AddEncoded(Columns columns, size_t block_bytes, std::vector<codec::Block>& blocks) {
  for (const Columns& bucket : store::SplitByBucket(std::move(columns))) {
    std::ranges::move(codec::EncodeBlocks(bucket, block_bytes), std::back_inserter(blocks));
  }
}

// The slice's samples as blocks in order of time, all within what it covers.
absl::StatusOr<std::vector<codec::Block>> ToBlocks(store::PartSlice slice, size_t block_bytes) {
  std::vector<codec::Block> blocks;
  Columns head = slice.DecodeHead();
  for (codec::Block& block : slice.blocks) {
    const TimeRange range = block.header.range;
    const TimeRange until_here{kAllTime.after, range.before};
    const bool has_late_samples = RangeOf(head).Overlaps(until_here);
    if (!has_late_samples && slice.covered.Contains(range) && block.bytes.size() <= block_bytes) {
      blocks.push_back(std::move(block));
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, codec::DecodeBlock(block.bytes));
    AddEncoded(Merge(Slice(columns, slice.covered), Slice(head, until_here)), block_bytes, blocks);
    head = Slice(head, {range.before, kAllTime.before});
  }
  AddEncoded(std::move(head), block_bytes, blocks);
  return blocks;
}

GapReason WhyDropped(const store::ChildStore& child, TimeRange range) {
  const auto dropped = child.state().dropped.Within(range);
  return dropped.empty() ? GapReason::kExpired : dropped.front().value.reason;
}

}  // namespace

absl::StatusOr<Answered> WriteAnswer(store::ChildStore& child, store::Part* part,
                                     const Request& request, const AnswerLimits& limits,
                                     v1::Answer& answer) {
  const Time after = request.range.after;
  const Time newest = part == nullptr ? after : std::max(after, part->extent().before);
  const Time until = request.start_streaming ? newest : std::min(request.range.before, newest);
  Answered result{.covered = {after, after}, .bytes = kAnswerOverheadBytes};

  if (part != nullptr && after < until) {
    const TimeRange piece{after, std::min(until, after + limits.step)};
    GAPLESS_ASSIGN_OR_RETURN(store::PartSlice slice,
                             child.Read(*part, piece, std::clamp(request.limit, until, newest),
                                        {limits.bytes, kMaxAnswerSamples}));
    result.covered = slice.covered;
    GAPLESS_ASSIGN_OR_RETURN(std::vector<codec::Block> blocks,
                             ToBlocks(std::move(slice), limits.block_bytes));
    for (codec::Block& block : blocks) {
      if (result.samples > 0 && result.bytes + block.bytes.size() > limits.bytes) {
        result.covered.before = block.header.range.after;
        break;
      }
      result.bytes += block.bytes.size() + 4;
      result.samples += block.header.samples;
      answer.add_blocks(std::move(block.bytes));
    }
    for (const auto& [range, reason] : part->ledger().Gaps(result.covered)) {
      v1::Absence& absence = *answer.add_absences();
      PutSpan(range, *absence.mutable_span());
      absence.set_reason(static_cast<v1::GapReason>(reason));
      result.bytes += kAnswerOverheadBytes;
    }
  }

  answer.set_part(Raw(request.part));
  PutSpan(result.covered, *answer.mutable_covered());
  result.is_last = result.covered.before >= until;
  if (part == nullptr) {
    answer.set_rest(static_cast<v1::GapReason>(WhyDropped(child, request.range)));
  } else if (result.is_last && request.range.before > newest) {
    answer.set_rest(v1::GAP_REASON_SOURCE_RESTORED);
  }
  return result;
}

}  // namespace gapless::replication
