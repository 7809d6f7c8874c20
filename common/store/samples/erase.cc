// Carries out deletions: keeps their samples out, and removes those that are stored, with the
// labels of the series that are left empty.

#include <algorithm>
#include <bit>
#include <vector>

#include "common/base/status.h"
#include "common/store/child_store.h"
#include "common/store/format/shared_records.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::store {
namespace {

// For one call of Erase.
constexpr size_t kMaxErasedBlocks = 1024;
constexpr size_t kMaxRewrittenSamples = size_t{1} << 20;

// Returns how many it has removed.
size_t RemoveDeleted(std::span<const DeletedSeries> deleted, Columns& columns) {
  size_t removed = 0;
  for (Column& column : columns) {
    removed += std::erase_if(column.points, [&](const Point& point) {
      return IsDeleted(deleted, column.dimension, point.time);
    });
  }
  std::erase_if(columns, [](const Column& column) { return column.points.empty(); });
  return removed;
}

IntervalMap<GapReason> ListedGapsOf(const Part& part) {
  IntervalMap<GapReason> gaps = part.ledger().Gaps(kAllTime);
  gaps.EraseIf(kAllTime, [](GapReason reason) { return reason == GapReason::kExpired; });
  return gaps;
}

// Whether the store may yet get, or has lost, a sample of the series that is not deleted.
bool HasGapsOutside(const Part& part, std::span<const DeletedSeries> deleted, size_t dimension) {
  IntervalMap<GapReason> gaps = ListedGapsOf(part);
  for (const auto& [series, range] : deleted) {
    if ((series & MaskOf(dimension)) != 0) gaps.Erase(range);
  }
  return !gaps.empty();
}

}  // namespace

bool IsDeleted(std::span<const DeletedSeries> deleted, DimensionId dimension, Time time) {
  return std::ranges::any_of(deleted, [&](const DeletedSeries& some) {
    return (some.series & MaskOf(dimension)) != 0 && some.range.Contains(time);
  });
}

std::vector<DeletedSeries> ChildStore::DeletedOf(const Part& part, TimeRange range) const {
  std::vector<DeletedSeries> deleted;
  const Labels& chart = part.chart().labels;
  for (const Deletion& deletion : state_.decisions.deletions) {
    if (!deletion.range().Overlaps(range) || !deletion.MayChoose(name(), chart)) continue;
    DimensionMask series = 0;
    for (size_t i = 0; i < part.dimensions().size(); ++i) {
      const Labels& labels = part.dimensions()[i].labels;
      if (!IsStandIn(labels) && deletion.Chooses(name(), chart, labels)) series |= MaskOf(i);
    }
    if (series != 0) deleted.push_back({series, deletion.range()});
  }
  return deleted;
}

bool ChildStore::Decide(const Decisions& more) {
  const Decisions& own = state_.decisions;
  bool is_news = more.retirement > own.retirement;
  if (is_news) EditState().decisions.retirement = more.retirement;
  for (const Deletion& deletion : more.deletions) {
    if (std::ranges::count(own.deletions, deletion.id(), &Deletion::id) > 0) continue;
    std::vector<Deletion> all = own.deletions;
    all.push_back(deletion);
    if (all.size() > kDeletionsFromPeers * kMaxDeletions ||
        EncodeDeletions(all).size() > kDeletionsFromPeers * kMaxDeletionBytes) {
      continue;
    }
    EditState().decisions.deletions = std::move(all);
    EraseAgain(PartId{});
    NoteUnsealed(deletion.range());
    is_news = true;
  }
  return is_news;
}

void ChildStore::EraseAgain(PartId from) {
  if (state_.erasure.next && *state_.erasure.next <= from) return;
  EditState().erasure.next = from;
}

absl::StatusOr<Erased> ChildStore::Erase(Part& part, bool keeps_samples) {
  const std::vector<DeletedSeries> deleted = DeletedOf(part, kAllTime);
  // A ledger may speak for series that this store has no names of, so nothing less ends its gaps.
  for (const Deletion& deletion : state_.decisions.deletions) {
    if (part.ledger() == Ledger() || !deletion.ChoosesAllOf(name(), part.chart().labels)) continue;
    const TimeRange range = deletion.range().Intersect(part.extent());
    if (EditLedger(part, range, [&](Ledger& ledger) { ledger.Dismiss(range); })) {
      Post(Event::kReplan);
    }
  }
  Erased erased;
  if (deleted.empty()) return erased;
  GAPLESS_RETURN_IF_ERROR(EraseSamples(part, deleted, erased));
  if (!erased.is_done) return erased;

  DimensionMask chosen = 0;
  for (const DeletedSeries& some : deleted) chosen |= some.series;
  DimensionMask empty = 0;
  DimensionMask stand_ins = 0;
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    if (IsStandIn(part.dimensions()[i].labels)) stand_ins |= MaskOf(i);
    if ((chosen & MaskOf(i)) == 0 || (keeps_samples && HasGapsOutside(part, deleted, i))) continue;
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint held,
                             FingerprintOf(*this, part, kAllTime, MaskOf(i)));
    if (held.samples == 0) empty |= MaskOf(i);
  }
  if (empty == 0) return erased;
  EditState().erasure.has_labels_in_files = true;
  // A gap may be all that is known of later samples of a series that has a stand-in.
  const bool awaits_stand_in = keeps_samples && stand_ins != 0 && !ListedGapsOf(part).empty();
  const bool awaits_others = SpeaksForOtherParts(part) && !ListedGapsOf(part).empty();
  if ((empty | stand_ins) == part.all_dimensions() && !awaits_stand_in && !awaits_others) {
    for (const auto& [range, reason] : part.ledger().absent()) {
      if (reason == GapReason::kExpired) AddDropped(range, {reason, part.last_change()});
    }
    RemovePart(part);
    return erased;
  }
  for (; empty != 0; empty &= empty - 1) {
    const Series series{&part, static_cast<DimensionId>(std::countr_zero(empty))};
    Labels stand_in = StandInFor(series.labels());
    // A peer may have named both the series and its stand-in.
    while (true) {
      GAPLESS_ASSIGN_OR_RETURN(const auto taken, catalog_.FindSeries(part.chart(), stand_in));
      if (!taken) break;
      stand_in = StandInFor(stand_in);
    }
    NoteDefined(part);
    catalog_.Rename(series, std::move(stand_in));
  }
  return erased;
}

absl::Status ChildStore::EraseSamples(Part& part, std::span<const DeletedSeries> deleted,
                                      Erased& erased) {
  Columns head = Head::Decode(part, kAllTime);
  if (RemoveDeleted(deleted, head) > 0) {
    GAPLESS_RETURN_IF_ERROR(SealPart(part));
    // The log has those rows until a pass deletes it.
    BeginSealPass();
  }
  std::vector<BlockEntry> touched;
  const auto choose = [&](const BlockEntry& block) {
    const auto touches = [&](const DeletedSeries& some) {
      return (some.series & block.header.dimensions) != 0 && some.range.Overlaps(block.range());
    };
    if (std::ranges::any_of(deleted, touches)) touched.push_back(block);
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(blocks_.reader().ForEach(part.id(), part.sealed(), choose));

  size_t blocks = 0;
  for (const BlockEntry& block : touched) {
    erased.is_done = blocks < kMaxErasedBlocks && erased.rewritten < kMaxRewrittenSamples;
    if (!erased.is_done) break;
    const auto takes_all = [&](const DeletedSeries& some) {
      return (block.header.dimensions & ~some.series) == 0 && some.range.Contains(block.range());
    };
    Columns kept;
    if (!std::ranges::any_of(deleted, takes_all)) {
      GAPLESS_ASSIGN_OR_RETURN(kept, blocks_.reader().Decode(part.id(), block));
      if (RemoveDeleted(deleted, kept) == 0) continue;
      erased.rewritten += block.header.weight();
    }
    ++blocks;
    erased.samples += block.header.samples - CountSamples(kept);
    blocks_.Delete(part, block);
    for (codec::Block& rest : codec::EncodeBlocks(kept)) blocks_.Put(part, std::move(rest));
  }
  if (blocks == 0) return absl::OkStatus();
  head_.ForgetTimes(part);
  dirty_.MarkPart(part);
  EditState().erasure.has_samples_in_files = true;
  return absl::OkStatus();
}

}  // namespace gapless::store
