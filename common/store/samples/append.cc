#include "common/store/samples/append.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "common/base/status.h"
#include "common/store/catalog/prefetch.h"
#include "common/store/child_store.h"
#include "common/store/format/log_record.h"
#include "common/store/samples/append_summary.h"

namespace gapless::store {
namespace {

// Keeps the head of any one part quick to decode, however many quiet parts surround it.
constexpr uint32_t kMaxPartHeadSamples = 256 * 1024;
// A shorter block from upstream goes through the head, to be joined with those around it.
constexpr size_t kMinKeptRows = 64;

// To seal a part that is written out of order rewrites all of it. So that waits until it has
// doubled.
bool HasLargeHead(const Part& part) {
  return Head::Weight(part) > kMaxPartHeadSamples &&
         (!Head::IsShuffled(part) || part.head_samples() > part.sealed_samples());
}

std::span<const Point> PointsFrom(const Columns& columns, DimensionId dimension, Time time) {
  const auto column = std::ranges::lower_bound(columns, dimension, {}, &Column::dimension);
  if (column == columns.end() || column->dimension != dimension) return {};
  return {std::ranges::lower_bound(column->points, time, {}, &Point::time), column->points.end()};
}

}  // namespace

class ChildStore::Appender {
 public:
  Appender(ChildStore& child, std::span<const Sample> samples, const AppendOptions& options)
      : child_(child), samples_(samples), options_(options), parts_(options.parts) {
    accepted_.reserve(samples.size());
    if (parts_.empty()) FindParts();
  }

  absl::StatusOr<AppendResult> Run() && {
    std::vector<size_t> uncertain = AcceptCertainlyNew();
    std::ranges::stable_sort(uncertain, {}, [&](size_t i) {
      const auto& [series, point] = samples_[i];
      return std::tuple(series.part, point.time, series.dimension);
    });
    for (auto begin = uncertain.begin(); begin != uncertain.end();) {
      const PartId id = samples_[*begin].series.part;
      const auto end = std::find_if(begin, uncertain.end(),
                                    [&](size_t i) { return samples_[i].series.part != id; });
      GAPLESS_RETURN_IF_ERROR(Check(*parts_[*begin], {begin, end}));
      begin = end;
    }
    result_.stored = accepted_.size();
    if (summary_) GAPLESS_RETURN_IF_ERROR(Finish(*summary_));
    if (options_.streamed && result_.stored < samples_.size()) {
      for (size_t i = 0; i < samples_.size(); ++i) {
        ReplicaState::NoteStreamed(*parts_[i], samples_[i].point.time);
      }
    }
    return std::move(result_);
  }

 private:
  void FindParts() {
    found_parts_.reserve(samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) {
      const PartId id = samples_[i].series.part;
      const bool is_same = i > 0 && samples_[i - 1].series.part == id;
      found_parts_.push_back(is_same ? found_parts_.back() : child_.catalog().FindLoaded(id));
    }
    parts_ = found_parts_;
  }

  // Each step needs what the one before it fetched, some samples ago.
  // GCC would take a call for one without effect, and drop it.
  [[gnu::always_inline]] void PrefetchAfter(size_t i) const {
    constexpr size_t kStep = 8;
    if (i + 3 * kStep >= samples_.size()) return;
    const auto dimension = [&](size_t at) -> const Dimension& {
      return parts_[at]->dimensions()[samples_[at].series.dimension];
    };
    if (options_.parts.empty()) Prefetch(*parts_[i + 3 * kStep]);
    Prefetch(dimension(i + 2 * kStep));
    dimension(i + kStep).head.PrefetchEnd();
  }

  // A peer may send any value for any series. Any bits do for a float.
  bool IsOfKind(ValueKind kind, uint64_t bits) const {
    return kind == ValueKind::kFloat || bits == kStaleMarkerBits ||
           KindIn(options_.payloads.Find(bits)) == kind;
  }

  // Returns the indexes of the others.
  std::vector<size_t> AcceptCertainlyNew() {
    std::vector<size_t> uncertain;
    for (size_t i = 0; i < samples_.size(); ++i) {
      PrefetchAfter(i);
      const auto& [series, point] = samples_[i];
      if (!IsOfKind(parts_[i]->kind(), point.bits)) {
        result_.conflicts.push_back(i);
      } else if (Head::Occupy(*parts_[i], series.dimension, point.time)) {
        Accept(*parts_[i], samples_[i]);
      } else {
        uncertain.push_back(i);
      }
    }
    return uncertain;
  }

  // `indexes` are sorted by time, then dimension, here and below.
  absl::Status Check(Part& part, std::span<const size_t> indexes) {
    const TimeRange span =
        EmptySpanAround(part, TimeRange::Closed(samples_[indexes.front()].point.time,
                                                samples_[indexes.back()].point.time));
    const KnownTimes* known = span.empty() ? child_.head_.BeginSearch(part) : nullptr;
    if (known == nullptr) return CompareWithStored(part, indexes, span);
    std::vector<size_t> repeated;
    for (const size_t i : indexes) {
      const auto& [series, point] = samples_[i];
      if (known->covered.At(point.time) == nullptr) {
        GAPLESS_RETURN_IF_ERROR(LearnTimes(part, point.time));
      }
      if (known->Has(series.dimension, point.time)) {
        repeated.push_back(i);
      } else {
        Head::Exclude(part, series.dimension, point.time);
        Accept(part, samples_[i]);
      }
    }
    return repeated.empty() ? absl::OkStatus() : CompareWithStored(part, repeated, {});
  }

  // Notes the times of the block around `time`, or that there is none.
  absl::Status LearnTimes(Part& part, Time time) {
    const BlockReader blocks = child_.blocks_.reader();
    const Time after = time - Millis(1);
    GAPLESS_ASSIGN_OR_RETURN(const auto next, blocks.First(part.id(), {after, kAllTime.before}));
    if (next && next->range().Contains(time)) {
      GAPLESS_ASSIGN_OR_RETURN(const Columns sealed, blocks.Decode(part.id(), *next));
      child_.head_.NoteSealedTimes(part, next->range(), sealed);
      return absl::OkStatus();
    }
    GAPLESS_ASSIGN_OR_RETURN(const auto last, blocks.Last(part.id(), {kAllTime.after, after}));
    child_.head_.NoteSealedTimes(part,
                                 {last ? last->range().before : kAllTime.after,
                                  next ? next->range().after : kAllTime.before},
                                 {});
    return absl::OkStatus();
  }

  // The part is known to have no sample in `span`, which is empty or contains all of these. It
  // holds one decoded block at a time.
  absl::Status CompareWithStored(Part& part, std::span<const size_t> indexes, TimeRange span) {
    DimensionMask wanted = 0;
    for (const size_t i : indexes) wanted |= MaskOf(samples_[i].series.dimension);
    const Columns head = span.empty() ? Head::Decode(part, kAllTime, wanted) : Columns();
    Columns sealed;
    // `sealed` has every sealed sample from here up to it.
    Time sealed_until = span.empty() ? kAllTime.after : span.before;
    const Sample* last_accepted = nullptr;

    for (const size_t i : indexes) {
      const auto& [series, point] = samples_[i];
      if (point.time > sealed_until) {
        GAPLESS_ASSIGN_OR_RETURN(sealed_until, ReadSealed(part, point.time, wanted, sealed));
      }
      std::optional<uint64_t> stored;
      if (last_accepted != nullptr && last_accepted->series == series &&
          last_accepted->point.time == point.time) {
        stored = last_accepted->point.bits;
      }
      TimeRange vacant{point.time, sealed_until};
      for (const Columns* columns : {&head, &std::as_const(sealed)}) {
        std::span<const Point> later = PointsFrom(*columns, series.dimension, point.time);
        if (!later.empty() && later.front().time == point.time) {
          stored = later.front().bits;
          later = later.subspan(1);
        }
        if (!later.empty()) vacant.before = std::min(vacant.before, later.front().time - Millis(1));
      }
      Head::SetVacant(part, series.dimension, vacant);

      if (!stored) {
        Accept(part, samples_[i]);
        last_accepted = &samples_[i];
      } else if (*stored == point.bits) {
        ++result_.duplicates;
      } else {
        result_.conflicts.push_back(i);
      }
    }
    return absl::OkStatus();
  }

  TimeRange EmptySpanAround(Part& part, TimeRange range) const {
    const TimeRange span = Head::EmptySpanAround(part, range);
    const bool is_being_filled =
        summary_ && summary_->Has(part) && summary_->EntryOf(part).range.Overlaps(span);
    return is_being_filled ? TimeRange{} : span;
  }

  // Decodes the block around `time`, if any, and returns how far there is no other.
  absl::StatusOr<Time> ReadSealed(Part& part, Time time, DimensionMask wanted, Columns& sealed) {
    sealed.clear();
    GAPLESS_ASSIGN_OR_RETURN(const auto block,
                             child_.blocks_.First(part, {time - Millis(1), kAllTime.before}));
    if (!block) return kAllTime.before;
    if (!block->header.range.Contains(time)) return block->header.range.after;
    GAPLESS_ASSIGN_OR_RETURN(sealed, child_.blocks_.reader().Decode(part.id(), *block, wanted));
    return block->header.range.before;
  }

  void Accept(Part& part, const Sample& sample) {
    if (!summary_)
      summary_.emplace(child_.catalog_, child_.changes_.BeginAppend(), samples_.size());
    child_.head_.Append(part, sample.series.dimension, sample.point, options_.payloads);
    child_.active_series_.Note(part, sample.series.dimension, sample.point);
    summary_->Note(part, sample.point.time);
    accepted_.push_back(sample);
  }

  absl::Status Finish(AppendSummary& summary) {
    Log& log = child_.log_;
    child_.commit_.buffer.Put(
        tables::Table::kState,
        StateKey{RecordKind::kLog, child_.id(), Raw(summary.revision())}.Encode(),
        EncodeLog(accepted_, options_.payloads, options_.streamed, log.encoder));
    ++log.records;
    log.fresh_samples += WeightOf(accepted_.size(), options_.payloads.bytes());

    Change change{.revision = summary.revision(), .committed = options_.now};
    const bool is_followed = child_.changes_.is_followed();
    if (is_followed) change.parts = DescribeParts(summary);
    const TimeRange known = child_.extent();
    const TimeRange written = child_.Apply(summary, options_.streamed);
    const TimeRange late = UnsealedBy(written, known);
    if (is_followed) MoveLiveSamples(summary, change);
    child_.changes_.Publish(std::move(change), written.after);
    if (!late.empty()) child_.NoteUnsealed(late);

    for (const auto& entry : summary.entries()) {
      if (!HasLargeHead(*entry.part)) continue;
      GAPLESS_RETURN_IF_ERROR(child_.SealPart(*entry.part));
    }
    return absl::OkStatus();
  }

  // The span whose seals the accepted samples outdate. `known` was the child's extent before them.
  TimeRange UnsealedBy(TimeRange written, TimeRange known) const {
    const Time sealed_until = child_.state().sealed_until;
    if (written.after >= sealed_until) return {};
    TimeRange late;
    for (const Sample& sample : accepted_) {
      const Time time = sample.point.time;
      if (time <= sealed_until) late = late.Hull(TimeRange::Closed(time, time));
    }
    // The days up to what was the first sample have no seals either.
    if (late.after < known.after) late.before = std::max(late.before, known.first());
    return late;
  }

  bool IsLive(const AppendSummary::Entry& entry) const {
    return entry.range.after >= options_.live_after;
  }

  // Call it before the parts are extended.
  std::vector<Change::Entry> DescribeParts(const AppendSummary& summary) const {
    std::vector<Change::Entry> parts;
    parts.reserve(summary.entries().size());
    for (const auto& entry : summary.entries()) {
      const TimeRange extent = entry.part->extent();
      const bool is_live = IsLive(entry);
      parts.push_back({entry.part->id(), is_live, is_live ? extent : extent.Hull(entry.range)});
    }
    return parts;
  }

  void MoveLiveSamples(const AppendSummary& summary, Change& change) {
    if (std::ranges::none_of(change.parts, &Change::Entry::is_live)) return;
    if (!std::ranges::all_of(change.parts, &Change::Entry::is_live)) {
      std::erase_if(accepted_, [&](const Sample& sample) {
        return !IsLive(summary.EntryOf(*child_.catalog().FindLoaded(sample.series.part)));
      });
    }
    change.live = std::move(accepted_);
    change.live.shrink_to_fit();
    if (options_.payloads.empty()) return;
    for (const Sample& sample : change.live)
      change.payloads.Add(options_.payloads, sample.point.bits);
  }

  ChildStore& child_;
  const std::span<const Sample> samples_;
  const AppendOptions& options_;
  std::span<Part* const> parts_;
  std::vector<Part*> found_parts_;
  std::optional<AppendSummary> summary_;  // Set by the first new sample.
  std::vector<Sample> accepted_;
  AppendResult result_;
};

absl::StatusOr<AppendResult> ChildStore::Append(std::span<const Sample> samples,
                                                const AppendOptions& options) {
  Time deleted_until;
  for (const Deletion& deletion : state_.decisions.deletions) {
    deleted_until = std::max(deleted_until, deletion.range().before);
  }
  const auto may_be_deleted = [&](const Sample& sample) {
    return sample.point.time <= deleted_until;
  };
  if (deleted_until == Time() || std::ranges::none_of(samples, may_be_deleted)) {
    return Appender(*this, samples, options).Run();
  }
  absl::flat_hash_map<PartId, std::vector<DeletedSeries>> deleted;
  std::vector<Sample> kept;
  for (const Sample& sample : samples) {
    const auto [it, is_new] = deleted.try_emplace(sample.series.part);
    if (is_new) it->second = DeletedOf(*catalog_.FindLoaded(sample.series.part), kAllTime);
    if (!IsDeleted(it->second, sample.series.dimension, sample.point.time)) kept.push_back(sample);
  }
  if (kept.size() == samples.size()) return Appender(*this, samples, options).Run();
  return Appender(*this, kept,
                  {options.live_after, options.now, options.streamed, {}, options.payloads})
      .Run();
}

TimeRange ChildStore::Apply(AppendSummary& summary, bool streamed) {
  summary.Finish();
  TimeRange written;
  for (const AppendSummary::Entry& entry : summary.entries()) {
    Head::NoteWrite(*entry.part, entry.range);
    changes_.NoteWrite(*entry.part, entry.range, summary.revision());
    if (streamed) ReplicaState::NoteStreamed(*entry.part, entry.range.before);
    written = written.Hull(entry.range);
  }
  return written;
}

absl::StatusOr<AppendResult> ChildStore::AppendBlock(Part& part, codec::Block block) {
  const codec::BlockHeader header = block.header;
  if ((header.rows >= kMinKeptRows || part.held().empty()) && header.kind == part.kind() &&
      DeletedOf(part, header.range).empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto overlapping, blocks_.First(part, header.range));
    if (!overlapping && Head::Decode(part, header.range).empty()) {
      head_.ForgetTimes(part);
      Head::NoteOccupied(part, header.range);
      Head::NoteWrite(part, header.range);
      blocks_.Put(part, std::move(block));
      Touch(part, header.range);
      return AppendResult{.stored = header.samples};
    }
  }
  GAPLESS_ASSIGN_OR_RETURN(const Columns columns, codec::DecodeBlock(block.bytes));
  return Append(ListOf(part.id(), columns));
}

}  // namespace gapless::store
