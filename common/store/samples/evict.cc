#include "common/store/samples/evict.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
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

// Takes the newest parts out of `ended`, up to `bytes`.
void SpareNewest(std::vector<Part*>& ended, size_t bytes) {
  std::ranges::stable_sort(ended, {}, [](const Part* part) { return part->extent().before; });
  while (!ended.empty() && DefinitionBytes(*ended.back()) <= bytes) {
    bytes -= DefinitionBytes(*ended.back());
    ended.pop_back();
  }
}

}  // namespace

class ChildStore::Evictor {
 public:
  Evictor(ChildStore& child, Time until, GapReason reason, PartId resume)
      : child_(child),
        buffer_(child.commit_.buffer),
        until_(until),
        reason_(reason),
        put_bytes_limit_(buffer_.put_bytes() + kMaxPutBytes),
        result_{.resume = resume} {}

  absl::StatusOr<Eviction> Run(EvictionLimits limits) && {
    for (const auto& [id, part] : child_.catalog().parts()) {
      if (!part->head().Overlaps(doomed())) continue;
      if (HasEncodedEnough()) return result_;
      encoded_samples_ += part->head_samples();
      result_.resume = std::min(result_.resume, id);
      GAPLESS_RETURN_IF_ERROR(child_.SealPart(*part));
    }
    GAPLESS_RETURN_IF_ERROR(RemoveBlocks(limits.blocks));
    for (const auto& [id, last] : last_removed_) {
      if (Part* part = child_.catalog().Find(id)) Record(*part, last);
    }
    // So a parent that hears of the loss can tell if a backup from before it is restored.
    if (!last_removed_.empty()) child_.store_state_.Advance();
    if (result_.is_done) SweepParts(limits.emptied_part_bytes);
    return result_;
  }

 private:
  TimeRange doomed() const { return {kAllTime.after, until_}; }

  bool HasEncodedEnough() const {
    return encoded_samples_ >= kMaxEncodedSamples || buffer_.put_bytes() >= put_bytes_limit_;
  }

  absl::Status RemoveBlocks(size_t max_blocks) {
    std::string whole_buckets_end;
    std::string next = BlockKey::All(child_.id()).begin;
    for (size_t removed = 0; removed < max_blocks && !HasEncodedEnough();) {
      GAPLESS_ASSIGN_OR_RETURN(const auto block, child_.blocks_.Seek(next));
      if (!block || BucketOf(block->key.last).after >= until_) {
        result_.is_done = true;
        break;
      }
      const auto [key, bytes] = *block;
      const TimeRange bucket = BucketOf(key.last);
      const bool is_whole = bucket.before <= until_;
      if (!is_whole && key.part < result_.resume) {
        next = BlockKey{key.child, result_.resume, bucket.first()}.Encode();
        continue;
      }
      if (!is_whole) result_.resume = key.part;
      GAPLESS_ASSIGN_OR_RETURN(const codec::BlockHeader header, codec::ReadBlockHeader(bytes));
      if (header.range.after >= until_) {
        result_.resume = PartId{Raw(key.part) + 1};
        next = BlockKey{key.child, result_.resume, bucket.first()}.Encode();
        continue;
      }

      ++removed;
      const tables::KeyRange only = tables::KeyRange::Only(tables::Table::kBlocks, key.Encode());
      next = only.end;
      result_.keys = result_.keys.Hull(only);
      result_.bytes += only.begin.size() + bytes.size();
      result_.samples += header.samples;
      if (Part* part = child_.catalog().Find(key.part)) {
        BlockTable::Uncount(*part, header);
      }
      Time& last_removed = last_removed_[key.part];
      last_removed = key.last;
      if (is_whole) {
        whole_buckets_end = next;
      } else if (key.last <= until_) {
        child_.blocks_.Delete(key);
      } else {
        encoded_samples_ += header.samples;
        GAPLESS_ASSIGN_OR_RETURN(last_removed, Trim(key, bytes));
      }
    }
    if (!whole_buckets_end.empty()) {
      child_.blocks_.Delete(
          tables::KeyRange{tables::Table::kBlocks, result_.keys.begin, whole_buckets_end});
    }
    return absl::OkStatus();
  }

  // Rewrites a block without its doomed samples, and returns the time of the last of them.
  absl::StatusOr<Time> Trim(const BlockKey& key, std::string_view bytes) {
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, codec::DecodeBlock(bytes));
    child_.blocks_.Delete(key);
    if (Part* part = child_.catalog().Find(key.part)) {
      for (codec::Block& block : codec::EncodeBlocks(Slice(columns, {until_, kAllTime.before}))) {
        result_.bytes -= std::min(result_.bytes, block.bytes.size());
        result_.samples -= block.header.samples;
        child_.blocks_.Put(*part, std::move(block));
      }
    }
    return RangeOf(Slice(columns, doomed())).before;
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

  void SweepParts(size_t spared_bytes) {
    std::vector<Part*> ended;
    for (const auto& [id, part] : child_.catalog().parts()) {
      if (!part->extent().empty() && part->extent().before <= until_) ended.push_back(part);
    }
    if (reason_ == GapReason::kEvicted) SpareNewest(ended, spared_bytes);
    for (Part* part : ended) child_.DropPart(*part, reason_);
    for (Part* part : child_.PendingParts()) {
      child_.EditLedger(*part, part->extent().Intersect(doomed()),
                        [&](Ledger& ledger) { ledger.GiveUp(doomed(), GapReason::kTooOld); });
    }
    reason_ == GapReason::kEvicted ? RaiseFloor() : ExpireDropped();
  }

  void RaiseFloor() {
    // Samples from a clock that was far ahead must not make the present too old.
    const Time now = child_.store_state().retention_time;
    const Time floor = now == Time() ? until_ : std::min(until_, now);
    if (floor <= child_.state().evicted_until) return;
    const Time old_floor = std::exchange(child_.EditState().evicted_until, floor);
    child_.subscribers_.NoteEvicted({old_floor, floor});
  }

  void ExpireDropped() {
    for (const auto& [range, dropped] : child_.state().dropped.Within(doomed())) {
      if (dropped.reason == reason_) continue;
      // A loss that repair could not date begins with time itself, so it expires only as a whole.
      // Nothing says that the child had samples in its early stretch, nor that it had none.
      const bool is_undated =
          dropped.reason == GapReason::kDamaged && range.after == kAllTime.after;
      if (is_undated && range.before == until_) continue;
      child_.EditState().dropped.Set(range, {reason_, dropped.revision});
    }
  }

  ChildStore& child_;
  const tables::WriteBuffer& buffer_;
  const Time until_;
  const GapReason reason_;
  const uint64_t put_bytes_limit_;
  size_t encoded_samples_ = 0;
  absl::btree_map<PartId, Time> last_removed_;
  Eviction result_;
};

absl::StatusOr<Eviction> ChildStore::Evict(Time until, GapReason reason, EvictionLimits limits,
                                           PartId resume) {
  const size_t head_samples = head_.samples();
  GAPLESS_ASSIGN_OR_RETURN(Eviction eviction, Evictor(*this, until, reason, resume).Run(limits));
  // The log still has the rows that were sealed in order to expire, and only a pass deletes them.
  if (reason == GapReason::kExpired && head_.samples() < head_samples) BeginSealPass();
  return eviction;
}

}  // namespace gapless::store
