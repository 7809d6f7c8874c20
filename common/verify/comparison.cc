#include "common/verify/comparison.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/receive/commands.h"
#include "common/store/floors.h"
#include "common/store/part_cursor.h"
#include "common/verify/digest.h"

namespace gapless::verify {
namespace {

using Request = v1::DigestRequest;
using Reply = v1::DigestReply;

constexpr size_t kChartsPerGroup = 256;
// Each group costs both sides a walk over all parts. So past this many charts there are few groups.
constexpr size_t kMaxSortedCharts = 16384;
constexpr size_t kGroupsOfMany = 16;
constexpr size_t kSlices = 16;
// Fewer samples are cheaper to list than to slice again.
constexpr uint64_t kListedSamples = 256;
constexpr uint64_t kMaxSeriesDivisor = 1 << 16;

// A skipped span is wider than its samples, and its edges would stay listed.
TimeRange WithSkipped(const store::Part& part, TimeRange range) {
  TimeRange widened = range;
  for (const auto& [span, reason] : part.ledger().absent()) {
    if (span.Overlaps(range) && StateOf(reason) == GapState::kSkipped) widened = widened.Hull(span);
  }
  return widened;
}

TimeRange RangeOf(const Reply::Digest& digest) {
  return replication::GetSpan(digest.span()).value_or(TimeRange());
}

// By time and series.
using SampleList = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

absl::StatusOr<SampleList> ToSampleList(const Reply& reply) {
  if (reply.times_size() != reply.series_size() || reply.values_size() != reply.series_size()) {
    return absl::InternalError("the source's list of samples is malformed");
  }
  if (reply.is_partial()) return absl::AbortedError("the range is being rewritten: try again");
  SampleList list;
  for (int i = 0; i < reply.series_size(); ++i)
    list[{reply.times(i), reply.series(i)}] = reply.values(i);
  return list;
}

// Some series, as DigestRequest chooses them.
struct Group {
  std::string from;
  std::string to;
  uint32_t series_divisor = 0;
  uint32_t series_remainder = 0;
};

Group Only(const std::string& chart) { return {chart, chart + '\0'}; }

class Comparer {
 public:
  Comparer(store::Store& store, Remote& remote, const ComparisonScope& scope,
           const ComparisonOptions& options)
      : store_(store),
        remote_(remote),
        scope_(scope),
        options_(options),
        selectors_(SelectorsOf(scope.metric, "")) {}

  absl::StatusOr<Comparison> Run() && {
    // The copy is the newer only where the source has lost data, if it is read first.
    GAPLESS_ASSIGN_OR_RETURN(
        const Reply ours,
        Digest(store_, RequestFor({}, {}, Request::DETAIL_UNSPECIFIED, 0), options_.is_cancelled));
    GAPLESS_ASSIGN_OR_RETURN(const Reply theirs,
                             remote_.Ask(RequestFor({}, {}, Request::DETAIL_UNSPECIFIED, 0)));
    GAPLESS_ASSIGN_OR_RETURN(const Time floor, OwnFloor(ours));
    const TimeRange whole = scope_.range.Intersect(
        {std::max(floor,
                  replication::ClampedTime(std::min(ours.held_after(), theirs.held_after()))),
         replication::ClampedTime(std::max(ours.newest(), theirs.newest()))});
    const Time removed_until = source_floor_ = replication::ClampedTime(theirs.removed_until());
    own_floor_ = floor;
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<Group> groups, Groups());
    is_below_removal_ = true;
    GAPLESS_RETURN_IF_ERROR(CompareRange(
        groups, whole.Intersect({replication::ClampedTime(theirs.held_after()), removed_until})));
    is_below_removal_ = false;
    GAPLESS_RETURN_IF_ERROR(
        CompareRange(groups, whole.Intersect({removed_until, kAllTime.before})));
    if (!has_local_charts_ && result_.samples == 0 && !scope_.metric.empty()) {
      return absl::NotFoundError("neither side has a chart named " + Quoted(scope_.metric) +
                                 ": give a metric's name, without labels");
    }
    GAPLESS_RETURN_IF_ERROR(Conclude(replication::ClampedTime(theirs.held_after())));
    return std::move(result_);
  }

 private:
  struct Replies {
    Reply ours;
    Reply theirs;
  };

  // What the copy removed under limits that it no longer has is missing like anything else.
  absl::StatusOr<Time> OwnFloor(const Reply& ours) const {
    const Time removed_until = replication::ClampedTime(ours.removed_until());
    if (removed_until <= range_.after) return removed_until;
    // Charts keep the record of an eviction until they are resynced themselves.
    Time floor;
    const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
      const store::Floors floors(child, options_.retention);
      if (part == nullptr) {
        floor = scope_.metric.empty() ? floors.highest() : floors.lowest();
      } else if (IsInScope(*part)) {
        floor = std::max({floor, floors.Of(*part), part->thinning().until});
        for (const auto& [range, reason] : part->ledger().absent()) {
          if (reason == GapReason::kEvicted) floor = std::max(floor, range.before);
        }
      }
      return store::PartCursor::Step::kNext;
    };
    const auto may_raise = [&](const store::Summary& parts) {
      return !scope_.metric.empty() || parts.removed_until > floor;
    };
    GAPLESS_RETURN_IF_ERROR(
        store::PartCursor({scope_.child, may_raise, selectors_}).Walk(store_, visit));
    return std::min(removed_until, floor);
  }

  bool IsInScope(const store::Part& part) const {
    return scope_.metric.empty() || part.chart().labels.Get(kNameLabel) == scope_.metric;
  }

  absl::StatusOr<TimeRange> KnownExtent() const {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    const store::ChildStore* child = view.Find(scope_.child);
    return child == nullptr ? TimeRange() : KnownExtentOf(*child);
  }

  absl::Status Conclude(Time source_held_after) {
    TimeRange rest = scope_.range;
    const auto leave_out = [&](TimeRange range, std::string_view reason) {
      range = range.Intersect(rest);
      if (range.empty()) return;
      result_.uncompared.push_back({range, reason});
      rest.after = range.before;
    };
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange known, KnownExtent());
    leave_out({kAllTime.after, source_floor_},
              "the source's --retention or --max-disk has removed it");
    leave_out({kAllTime.after, own_floor_}, kRemovedHere);
    leave_out(known.Intersect({kAllTime.after, source_held_after}),
              "the source no longer has any sample that old");
    if (result_.samples == 0 && scope_.range != kAllTime) {
      leave_out(rest, kSourceHasNoSample);
    }
    result_.source_floor = std::max(source_floor_, known.after < source_held_after
                                                       ? std::min(source_held_after, known.before)
                                                       : Time());
    result_.own_floor = own_floor_;
    const bool has_start = scope_.range.after != kAllTime.after;
    const bool is_all_compared = result_.uncompared.empty() || (!has_start && result_.samples > 0);
    result_.is_identical =
        is_all_compared && result_.total.missing == 0 && result_.total.conflicting == 0;
    return absl::OkStatus();
  }

  absl::Status CompareRange(const std::vector<Group>& groups, TimeRange range) {
    if (range.empty()) return absl::OkStatus();
    range_ = range;
    const uint64_t samples = result_.samples;
    for (const Group& group : groups) GAPLESS_RETURN_IF_ERROR(CompareGroup(group));
    if (!is_below_removal_ || result_.samples > samples) result_.range = result_.range.Hull(range_);
    return absl::OkStatus();
  }

  bool MayDiffer(const Reply::Digest& ours, const Reply::Digest& theirs) const {
    if (is_below_removal_ && theirs.samples() == 0) return false;
    return ours.samples() != theirs.samples() || ours.hash() != theirs.hash();
  }

  Request RequestFor(const Group& group, TimeRange range, Request::Detail detail,
                     size_t slices) const {
    Request request;
    request.set_child(scope_.child);
    request.set_metric(scope_.metric);
    request.set_from_chart(group.from);
    request.set_to_chart(group.to);
    if (!range.empty()) replication::PutSpan(range, *request.mutable_span());
    request.set_detail(detail);
    request.set_slices(slices);
    request.set_series_divisor(group.series_divisor);
    request.set_series_remainder(group.series_remainder);
    return request;
  }

  // The source is read first, and the copy once the source's writes have had time to arrive. If
  // either side removes data from `range` meanwhile, the range shrinks and both are read again.
  absl::StatusOr<Replies> Ask(const Group& group, TimeRange& range, Request::Detail detail,
                              size_t slices = 1) {
    while (true) {
      range.after = std::max(range.after, range_.after);
      const Request request = RequestFor(group, range, detail, slices);
      Replies replies;
      GAPLESS_ASSIGN_OR_RETURN(replies.theirs, remote_.Ask(request));
      GAPLESS_RETURN_IF_ERROR(remote_.AwaitRevision(Revision{replies.theirs.revision()}));
      GAPLESS_ASSIGN_OR_RETURN(replies.ours, Digest(store_, request, options_.is_cancelled));
      GAPLESS_ASSIGN_OR_RETURN(const Time floor, OwnFloor(replies.ours));
      range_.after = std::max(range_.after, floor);
      own_floor_ = std::max(own_floor_, floor);
      source_floor_ =
          std::max(source_floor_, replication::ClampedTime(replies.theirs.removed_until()));
      if (!is_below_removal_) {
        range_.after =
            std::max(range_.after, replication::ClampedTime(replies.theirs.removed_until()));
      }
      if (!range.empty() && range_.after > range.after) continue;
      if (detail == Request::DETAIL_SLICES &&
          replies.theirs.digests_size() != replies.ours.digests_size()) {
        return absl::InternalError("the source's digests are not those asked for");
      }
      return replies;
    }
  }

  // Together they cover every possible chart, also those that the copy lacks.
  absl::StatusOr<std::vector<Group>> Groups() {
    // Of a great many charts, a sample shows where the groups should end.
    std::set<std::string> sampled;
    uint64_t sparseness = 1;
    const auto is_left_out = [&](const std::string& key) {
      return std::hash<std::string>()(key) % sparseness != 0;
    };
    const auto sample = [&](const store::Part& part) {
      const std::string key(part.chart().labels.packed());
      if (IsInScope(part) && !is_left_out(key)) sampled.insert(key);
      if (sampled.size() <= kMaxSortedCharts) return;
      sparseness *= 2;
      std::erase_if(sampled, is_left_out);
    };
    GAPLESS_RETURN_IF_ERROR(store::ForEachPart(store_, {scope_.child, {}, selectors_}, sample));
    const std::vector<std::string> keys(sampled.begin(), sampled.end());
    has_local_charts_ = !keys.empty();
    const size_t stride = sparseness == 1 ? kChartsPerGroup : keys.size() / kGroupsOfMany + 1;
    std::vector<Group> groups(1);
    for (size_t i = stride; i < keys.size(); i += stride) {
      groups.back().to = keys[i];
      groups.push_back({keys[i]});
    }
    return groups;
  }

  absl::Status CompareGroup(Group group) {
    TimeRange range = range_;
    GAPLESS_ASSIGN_OR_RETURN(const Replies whole, Ask(group, range, Request::DETAIL_SLICES));
    result_.samples += whole.theirs.digests(0).samples();
    if (!MayDiffer(whole.ours.digests(0), whole.theirs.digests(0))) return absl::OkStatus();

    while (true) {
      GAPLESS_ASSIGN_OR_RETURN(const Replies lists, Ask(group, range, Request::DETAIL_CHARTS));
      std::map<std::string, std::array<Reply::Digest, 2>> charts;
      std::optional<std::string> last;  // Of the charts that both lists speak for.
      for (const Reply* list : {&lists.ours, &lists.theirs}) {
        for (const Reply::Digest& digest : list->digests()) {
          charts[digest.chart()][list == &lists.ours ? 0 : 1] = digest;
        }
        if (!list->is_partial() || list->digests().empty()) continue;
        const std::string& key = list->digests().rbegin()->chart();
        last = std::min(key, last.value_or(key));
      }
      for (const auto& [key, digests] : charts) {
        if (last && key > *last) break;
        GAPLESS_RETURN_IF_ERROR(Narrow(key, digests[0], digests[1], range));
      }
      if (!last || *last < group.from) return absl::OkStatus();
      group.from = Only(*last).to;
    }
  }

  absl::Status Narrow(const std::string& chart, const Reply::Digest& ours,
                      const Reply::Digest& theirs, TimeRange range) {
    if (!MayDiffer(ours, theirs)) return absl::OkStatus();
    range = range.Intersect(RangeOf(ours).Hull(RangeOf(theirs)));
    if (range.empty()) return absl::OkStatus();
    if (!options_.take_sample) {
      if (ours.samples() == 0) return Record(chart, range, {.missing = theirs.samples()});
      if (theirs.samples() == 0) return RecordExtra(chart, range, ours.samples());
    }
    if (std::max(ours.samples(), theirs.samples()) <= kListedSamples ||
        range.length() == Millis(1)) {
      return CompareSamples(chart, range, std::max(ours.samples(), theirs.samples()));
    }
    GAPLESS_ASSIGN_OR_RETURN(const Replies slices,
                             Ask(Only(chart), range, Request::DETAIL_SLICES, kSlices));
    const Millis length = SliceLength(range, kSlices);
    for (int i = 0; i < slices.ours.digests_size(); ++i) {
      const TimeRange slice =
          range.Intersect({range.after + i * length, range.after + (i + 1) * length});
      GAPLESS_RETURN_IF_ERROR(
          Narrow(chart, slices.ours.digests(i), slices.theirs.digests(i), slice));
    }
    return absl::OkStatus();
  }

  // What looks extra may have been written to the source after it was read, so it is asked again.
  absl::Status RecordExtra(const std::string& chart, TimeRange range, uint64_t samples) {
    GAPLESS_ASSIGN_OR_RETURN(
        const Reply again, remote_.Ask(RequestFor(Only(chart), range, Request::DETAIL_SLICES, 1)));
    const uint64_t theirs = again.digests().empty() ? 0 : again.digests(0).samples();
    return Record(chart, range, {.extra = samples - std::min(samples, theirs)});
  }

  absl::Status CompareSamples(const std::string& chart, TimeRange range, uint64_t count) {
    Group group = Only(chart);
    group.series_divisor =
        std::min<uint64_t>(count / (kMaxDigestSamples / 2) + 1, kMaxSeriesDivisor);
    for (; group.series_remainder < group.series_divisor; ++group.series_remainder) {
      GAPLESS_RETURN_IF_ERROR(CompareLists(group, range));
    }
    return absl::OkStatus();
  }

  absl::Status CompareLists(const Group& group, TimeRange range) {
    GAPLESS_ASSIGN_OR_RETURN(const Replies lists, Ask(group, range, Request::DETAIL_SAMPLES));
    GAPLESS_ASSIGN_OR_RETURN(SampleList ours, ToSampleList(lists.ours));
    GAPLESS_ASSIGN_OR_RETURN(const SampleList theirs, ToSampleList(lists.theirs));
    DifferenceCounts counts;
    TimeRange differing;
    std::vector<DifferingSample> samples;
    const auto count = [&](uint64_t& counter, SampleList::key_type key, std::optional<uint64_t> own,
                           std::optional<uint64_t> other) {
      ++counter;
      const auto [offset, series] = key;
      const Time time = range.after + Millis(std::min<uint64_t>(offset, range.length().count()));
      differing = differing.Hull(TimeRange::Closed(time, time));
      if (options_.take_sample) samples.push_back({series, time, own, other});
    };
    for (const auto& [key, value] : theirs) {
      const auto match = ours.extract(key);
      if (!match) count(counts.missing, key, std::nullopt, value);
      if (match && match.mapped() != value) count(counts.conflicting, key, match.mapped(), value);
    }
    if (!ours.empty() && !is_below_removal_) {
      GAPLESS_ASSIGN_OR_RETURN(const Reply again,
                               remote_.Ask(RequestFor(group, range, Request::DETAIL_SAMPLES, 1)));
      GAPLESS_ASSIGN_OR_RETURN(const SampleList later, ToSampleList(again));
      for (const auto& [key, value] : ours) {
        if (!later.contains(key)) count(counts.extra, key, value, std::nullopt);
      }
    }
    for (const DifferingSample& sample : samples)
      GAPLESS_RETURN_IF_ERROR(options_.take_sample(sample));
    return Record(group.from, differing, counts);
  }

  absl::Status Record(const std::string& chart, TimeRange range, DifferenceCounts counts) {
    if (counts == DifferenceCounts()) return absl::OkStatus();
    const auto labels = Labels::FromPacked(chart);
    if (!labels.ok()) return absl::InternalError("the source names a malformed chart");
    result_.total += counts;
    std::vector<Difference>& list = result_.differences;
    // Neighbours join unless much that agrees lies between them.
    if (!list.empty() && list.back().chart == *labels &&
        range.after - list.back().range.before <=
            std::max(range.length(), list.back().range.length()) / 8) {
      list.back().range = list.back().range.Hull(range);
      list.back().counts += counts;
    } else if (list.size() < kMaxListedDifferences) {
      list.push_back({*labels, range, counts});
    }
    return options_.repair && counts.missing > 0 ? Repair(*labels, range) : absl::OkStatus();
  }

  absl::Status Repair(const Labels& labels, TimeRange range) {
    const std::vector<Selector> chart = SelectorsOf("", std::string(labels.packed()));
    const auto refetch = [&](store::ChildStore& child, store::Part& part) {
      if (part.chart().labels != labels) return;
      replication::Refetch(child, part, WithSkipped(part, range).Intersect(range_));
    };
    GAPLESS_RETURN_IF_ERROR(store::EditEachPart(store_, {scope_.child, {}, chart}, refetch));
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    store::ChildStore* child = transaction.Find(scope_.child);
    if (child == nullptr) return absl::OkStatus();
    replication::Recall(*child, range);
    if (!std::exchange(has_doubted_siblings_, true)) child->DoubtSiblingMarks();
    return transaction.Commit();
  }

  store::Store& store_;
  Remote& remote_;
  const ComparisonScope& scope_;
  const ComparisonOptions& options_;
  const std::vector<Selector> selectors_;
  TimeRange range_;
  // Each side has removed its samples up to here.
  Time source_floor_;
  Time own_floor_;
  // The source has removed samples from `range_`, and may have been given others since. So only
  // those that it has count.
  bool is_below_removal_ = false;
  bool has_local_charts_ = false;
  bool has_doubted_siblings_ = false;
  Comparison result_;
};

}  // namespace

TimeRange KnownExtentOf(const store::ChildStore& child) {
  TimeRange extent = child.extent();
  for (const auto& span : child.state().dropped) extent = extent.Hull(span.range);
  return extent;
}

DifferenceCounts& DifferenceCounts::operator+=(const DifferenceCounts& other) {
  missing += other.missing;
  conflicting += other.conflicting;
  extra += other.extra;
  lost += other.lost;
  return *this;
}

absl::StatusOr<Comparison> Compare(store::Store& store, Remote& remote,
                                   const ComparisonScope& scope, const ComparisonOptions& options) {
  return Comparer(store, remote, scope, options).Run();
}

}  // namespace gapless::verify
