#include "common/replication/send/answer.h"

#include <algorithm>
#include <vector>

#include "common/base/status.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::replication {
namespace {

constexpr size_t kAnswerOverheadBytes = 24;
constexpr size_t kMaxAnswerSamples = kMaxBatchSamples / 16;

void AddEncoded(const Columns& columns, size_t block_bytes, std::vector<codec::Block>& blocks) {
  std::ranges::move(codec::EncodeBlocks(columns, block_bytes), std::back_inserter(blocks));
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
  AddEncoded(head, block_bytes, blocks);
  return blocks;
}

void AddAbsences(const store::Part& part, TimeRange covered, v1::Answer& answer) {
  const auto add = [&](TimeRange range, GapReason reason, DimensionMask dimensions) {
    v1::Absence& absence = *answer.add_absences();
    PutSpan(range, *absence.mutable_span());
    absence.set_reason(static_cast<v1::GapReason>(reason));
    absence.set_dimensions(dimensions);
  };
  const IntervalMap<GapReason> gaps = part.ledger().Gaps(covered);
  for (const auto& [range, reason] : gaps) add(range, reason, 0);
  const auto [thinned, until] = part.thinning();
  if (thinned == 0) return;
  for (const TimeRange range : gaps.Holes(covered.Intersect({part.extent().after, until}))) {
    add(range, GapReason::kExpired, thinned);
  }
}

GapReason WhyDropped(const store::ChildStore& child, TimeRange range) {
  const auto dropped = child.state().dropped.Within(range);
  return dropped.empty() ? GapReason::kExpired : dropped.front().value.reason;
}

}  // namespace

absl::StatusOr<bool> PassesCheck(const store::ChildStore& child, const store::Part* part,
                                 const Request& check) {
  if (part == nullptr || check.range.before > part->extent().before) return false;
  GAPLESS_ASSIGN_OR_RETURN(const Fingerprint own, store::FingerprintOf(child, *part, check.range));
  return own == check.held;
}

absl::StatusOr<Answered> WriteAnswer(const store::ChildStore& child, const store::Part* part,
                                     const Request& request, const AnswerLimits& limits,
                                     v1::Answer& answer) {
  const Time after = request.range.after;
  const Time newest = part == nullptr ? after : std::max(after, part->extent().before);
  const Time until = request.start_streaming ? newest : std::min(request.range.before, newest);
  Answered result{.covered = {after, after}, .bytes = kAnswerOverheadBytes};

  if (request.held) {
    result.covered = request.range;
    PutFingerprint(*request.held, *answer.mutable_held());
    result.bytes += answer.held().ByteSizeLong();
  } else if (part != nullptr && after < until) {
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
      result.weight += block.header.weight();
      answer.add_blocks(std::move(block.bytes));
    }
  }
  if (part != nullptr) AddAbsences(*part, result.covered, answer);
  result.bytes += kAnswerOverheadBytes * answer.absences_size();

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
