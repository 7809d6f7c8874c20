#include "common/store/samples/evict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {
namespace {

// What one call may seal and rewrite. The bytes lie on the disk twice until they are reclaimed.
constexpr size_t kMaxEncodedSamples = size_t{1} << 20;
constexpr size_t kMaxPutBytes = size_t{512} * 1024;

// Roughly, in memory.
size_t DefinitionBytes(const Part& part) {
  constexpr size_t kBytesPerSeries = 192;
  size_t bytes = part.chart().labels.packed().size() + part.chart().metadata.help.size();
  for (const Dimension& dimension : part.dimensions()) {
    bytes += kBytesPerSeries + dimension.labels.packed().size();
  }
  return bytes;
}

// Expiry will cut a long block again and again, and would each time rewrite all that is left of it.
// So it is split, into about as many pieces as each piece has cuts to come.
std::vector<TimeRange> PiecesOf(TimeRange range, size_t rows) {
  const double cuts = std::chrono::duration<double>(range.length()) / kBucketLength;
  const auto count = static_cast<int64_t>(std::max<size_t>(
      std::min(static_cast<size_t>(std::sqrt(cuts)), rows / kFragmentRows / 2), 1));
  std::vector<TimeRange> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    pieces.push_back(
        {range.after + range.length() * i / count, range.after + range.length() * (i + 1) / count});
  }
  return pieces;
}

}  // namespace

class ChildStore::Evictor {
 public:
  Evictor(ChildStore& child, const Cutoff& cutoff, GapReason reason, EvictionLimits limits,
          Eviction last)
      : child_(child),
        cutoff_(cutoff),
        reason_(reason),
        limits_(limits),
        put_bytes_limit_(child.blocks_.put_bytes() + kMaxPutBytes),
        result_{.resume = last.resume, .spared = std::move(last.spared)} {}

  absl::StatusOr<Eviction> Run() && {
    const auto is_touched = [until = cutoff_.latest](const Summary& parts) {
      return parts.held.Overlaps({kAllTime.after, until}) || parts.first_end <= until ||
             parts.pending_after < until;
    };
    const PartSet ids = child_.catalog().Select(is_touched, result_.resume, limits_.blocks);
    result_.is_done = ids.size() < limits_.blocks;
    for (const PartId id : ids) {
      result_.resume = id;
      GAPLESS_ASSIGN_OR_RETURN(Part * part, child_.catalog().Find(id));
      GAPLESS_ASSIGN_OR_RETURN(const bool is_whole, Cut(*part));
      if (is_whole) result_.resume = After(id);
      if (is_whole && !HasDoneEnough()) continue;
      result_.is_done = false;
      break;
    }
    // So a parent that hears of the loss can tell if a backup from before it is restored.
    if (result_.samples > 0) child_.store_state_.Advance();
    if (result_.is_done) {
      if (reason_ == GapReason::kEvicted) {
        RaiseFloors();
      } else {
        ExpireDropped();
        ExpireAwaited();
      }
    }
    return std::move(result_);
  }

 private:
  // One part under a cutoff.
  struct Cuts {
    Cuts(const Part& part, const Cutoff& cutoff) : earliest(cutoff.latest), latest(cutoff.latest) {
      of.fill(cutoff.latest);
      if (cutoff.earliest == cutoff.latest || part.dimensions().empty()) return;
      latest = cutoff.earliest;
      for (size_t i = 0; i < part.dimensions().size(); ++i) {
        of.at(i) = cutoff.of_series(part, part.dimensions()[i].labels);
        earliest = std::min(earliest, of.at(i));
        latest = std::max(latest, of.at(i));
      }
    }

    // Whether any series of the block may have a sample to lose.
    bool Touches(const BlockEntry& block) const {
      for (size_t i = 0; i < kMaxDimensions; ++i) {
        if ((block.header.dimensions & MaskOf(i)) != 0 && of.at(i) > block.range().after)
          return true;
      }
      return false;
    }

    std::array<Time, kMaxDimensions> of;
    Time earliest;
    Time latest;
  };

  bool HasDoneEnough() const {
    return blocks_ >= limits_.blocks || encoded_samples_ >= kMaxEncodedSamples ||
           child_.blocks_.put_bytes() >= put_bytes_limit_;
  }

  // Returns whether the part is done.
  absl::StatusOr<bool> Cut(Part& part) {
    const Cuts cuts(part, cutoff_);
    if (part.head().Overlaps({kAllTime.after, cuts.latest})) {
      encoded_samples_ += Head::Weight(part);
      GAPLESS_RETURN_IF_ERROR(child_.SealPart(part));
    }
    std::vector<BlockEntry> touched;
    bool is_whole = true;
    const auto choose = [&](const BlockEntry& block) {
      if (limits_.spares_cut_blocks && block.range().before > cuts.earliest) return false;
      if (!cuts.Touches(block)) return true;
      is_whole = touched.size() < limits_.blocks;
      if (is_whole) touched.push_back(block);
      return is_whole;
    };
    GAPLESS_RETURN_IF_ERROR(child_.blocks_.reader().ForEach(
        part.id(), part.sealed().Intersect({kAllTime.after, cuts.latest}), choose));
    last_removed_.reset();
    for (const BlockEntry& block : touched) {
      // Each call removes something, so that it ends.
      if (result_.samples > 0 && HasDoneEnough()) {
        is_whole = false;
        break;
      }
      GAPLESS_RETURN_IF_ERROR(Cut(part, block, cuts));
    }
    if (last_removed_) Record(part, *last_removed_);
    if (is_whole) GAPLESS_RETURN_IF_ERROR(Sweep(part, {kAllTime.after, cuts.earliest}));
    return is_whole;
  }

  absl::Status Cut(Part& part, const BlockEntry& block, const Cuts& cuts) {
    Columns kept;
    if (block.range().before <= cuts.earliest) {
      last_removed_ = block.range().before;
    } else {
      encoded_samples_ += block.header.weight();
      GAPLESS_ASSIGN_OR_RETURN(kept, child_.blocks_.reader().Decode(part.id(), block));
      for (Column& column : kept) Cut(part, column, cuts);
      std::erase_if(kept, [](const Column& column) { return column.points.empty(); });
      if (CountSamples(kept) == block.header.samples) return absl::OkStatus();
    }
    ++blocks_;
    child_.dirty_.MarkPart(part);
    const uint64_t bytes = part.sealed_bytes();
    result_.keys = result_.keys.Hull(child_.blocks_.Delete(part, block));
    for (const TimeRange piece : PiecesOf(RangeOf(kept), block.header.rows)) {
      for (codec::Block& rest : codec::EncodeBlocks(Slice(kept, piece))) {
        child_.blocks_.Put(part, std::move(rest));
      }
    }
    result_.bytes += bytes - std::min(bytes, part.sealed_bytes());
    result_.samples += block.header.samples - CountSamples(kept);
    return absl::OkStatus();
  }

  void Cut(Part& part, Column& column, const Cuts& cuts) {
    const auto of_all = PointsIn(column, {kAllTime.after, cuts.earliest});
    if (!of_all.empty()) last_removed_ = std::max(last_removed_, {of_all.back().time});
    const auto own = PointsIn(column, {kAllTime.after, cuts.of.at(column.dimension)});
    if (own.size() > of_all.size()) {
      child_.NoteThinned(part, {MaskOf(column.dimension), own.back().time});
    }
    column.points.erase(column.points.begin(), column.points.begin() + std::ssize(own));
  }

  // Subscribers are not told: one that lacks the span learns of the loss when it asks for it.
  void Record(Part& part, Time last_removed) {
    // Expiry also ends the interest in older gaps.
    const Time after = reason_ == GapReason::kExpired ? part.extent().after : part.sealed().after;
    BlockTable::NoteRemovedUntil(part, last_removed);
    Ledger ledger = part.ledger();
    ledger.Remove({after, last_removed}, reason_);
    const bool was_pending = part.ledger().PendingLength() != ledger.PendingLength();
    child_.SetLedger(part, std::move(ledger));
    if (was_pending) child_.Touch(part, {after, last_removed});
  }

  // The part has no sample left in `doomed`.
  absl::Status Sweep(Part& part, TimeRange doomed) {
    const bool has_ended = part.extent().before <= doomed.before;
    if (part.extent().empty()) {
      if (part.last_change() <= limits_.unused_since) Drop(part);
    } else if (has_ended && (reason_ != GapReason::kEvicted || !Spare(part))) {
      Drop(part);
    } else if (part.ledger().PendingAfter()) {
      child_.EditLedger(part, part.extent().Intersect(doomed),
                        [&](Ledger& ledger) { ledger.GiveUp(doomed, GapReason::kTooOld); });
    }
    return DropOldestSpared();
  }

  void Drop(Part& part) {
    child_.DropPart(part, reason_);
    ++result_.parts;
  }

  // Returns false for a part that would at once be the oldest that is too many.
  bool Spare(const Part& part) {
    const std::pair place(part.extent().before, part.id());
    const bool is_oldest = result_.spared.empty() || place < result_.spared.begin()->first;
    if (is_oldest && spared_bytes_ + DefinitionBytes(part) > limits_.emptied_part_bytes) {
      return false;
    }
    spared_bytes_ += result_.spared[place] = DefinitionBytes(part);
    return true;
  }

  absl::Status DropOldestSpared() {
    while (spared_bytes_ > limits_.emptied_part_bytes) {
      const auto [place, bytes] = *result_.spared.begin();
      result_.spared.erase(place);
      spared_bytes_ -= bytes;
      GAPLESS_ASSIGN_OR_RETURN(Part * part, child_.catalog().Find(place.second));
      // It may have been written since an earlier call.
      if (part != nullptr && part->sealed_samples() + part->head_samples() == 0) Drop(*part);
    }
    return absl::OkStatus();
  }

  size_t SparedBytes() const {
    size_t bytes = 0;
    for (const auto& [place, size] : result_.spared) bytes += size;
    return bytes;
  }

  void RaiseFloors() {
    // Samples from a clock that was far ahead must not make the present too old.
    const Time now = child_.store_state().retention_time;
    const auto floor_at = [&](Time until) { return now == Time() ? until : std::min(until, now); };
    if (floor_at(cutoff_.earliest) > child_.state().retained_evicted_until) {
      child_.EditState().retained_evicted_until = floor_at(cutoff_.earliest);
    }
    const Time floor = floor_at(cutoff_.latest);
    if (floor <= child_.state().evicted_until) return;
    const Time old_floor = std::exchange(child_.EditState().evicted_until, floor);
    child_.subscribers_.NoteEvicted({old_floor, floor});
  }

  // A loss without a name may be of any series, so it is listed for as long as any is kept.
  void ExpireDropped() {
    const TimeRange doomed{kAllTime.after, cutoff_.earliest};
    for (const auto& [range, dropped] : child_.state().dropped.Within(doomed)) {
      if (dropped.reason == reason_) continue;
      // A loss that repair could not date begins with time itself, so it expires only as a whole.
      // Nothing says that the child had samples in its early stretch, nor that it had none.
      const bool is_undated =
          dropped.reason == GapReason::kDamaged && range.after == kAllTime.after;
      if (is_undated && range.before == doomed.before) continue;
      child_.EditState().dropped.Set(range, {reason_, dropped.revision});
    }
  }

  // The sibling may never be back.
  void ExpireAwaited() {
    for (const auto& [sibling, mark] : child_.state().siblings) {
      if (mark.awaited.empty() || mark.awaited.before > cutoff_.earliest) continue;
      child_.AddNamelessLoss(mark.awaited, reason_);
      child_.EditState().siblings.at(sibling).awaited = {};
    }
  }

  ChildStore& child_;
  const Cutoff& cutoff_;
  const GapReason reason_;
  const EvictionLimits limits_;
  const uint64_t put_bytes_limit_;
  Eviction result_;
  size_t spared_bytes_ = SparedBytes();
  size_t blocks_ = 0;
  size_t encoded_samples_ = 0;
  // Of the part at hand: every series has lost all of its samples up to this one.
  std::optional<Time> last_removed_;
};

absl::StatusOr<Eviction> ChildStore::Evict(const Cutoff& cutoff, GapReason reason,
                                           EvictionLimits limits, Eviction last) {
  const size_t head_samples = head_.samples();
  GAPLESS_ASSIGN_OR_RETURN(Eviction eviction,
                           Evictor(*this, cutoff, reason, limits, std::move(last)).Run());
  // The log still has the rows that were sealed in order to expire, and only a pass deletes them.
  if (reason == GapReason::kExpired && head_.samples() < head_samples) BeginSealPass();
  return eviction;
}

}  // namespace gapless::store
