#include "common/verify/mending.h"

#include <algorithm>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"
#include "common/verify/comparison.h"
#include "common/verify/digest.h"

namespace gapless::verify {
namespace {

// Every sample of a block may have moved to another time, and then counts twice.
constexpr size_t kMaxDifferingSamples = 2 * codec::kMaxBlockSamples;

absl::StatusOr<std::vector<DifferingSample>> FindDiffering(
    store::Store& store, Remote& remote, const std::string& child,
    const std::set<std::string>& metrics, TimeRange span,
    const std::function<bool()>& is_cancelled) {
  std::vector<DifferingSample> samples;
  const auto take = [&](const DifferingSample& sample) {
    samples.push_back(sample);
    return samples.size() <= kMaxDifferingSamples
               ? absl::OkStatus()
               : absl::OutOfRangeError("too many samples differ");
  };
  for (const std::string& metric : metrics) {
    GAPLESS_RETURN_IF_ERROR(Compare(store, remote, {child, metric, span},
                                    {.is_cancelled = is_cancelled, .take_sample = take})
                                .status());
  }
  return samples;
}

// Whether taking the peer's version of `samples` gives what the seal counts, and leaves each series
// as many as it had.
bool ProvesRight(std::span<const DifferingSample> samples, const seals::Mismatch& mismatch) {
  uint64_t hash = mismatch.held.hash;
  std::map<uint64_t, int64_t> gains;
  for (const auto& [series, time, ours, theirs] : samples) {
    if (ours) hash -= seals::HashOfSample(series, {time, *ours});
    if (theirs) hash += seals::HashOfSample(series, {time, *theirs});
    gains[series] += (theirs ? 1 : 0) - (ours ? 1 : 0);
  }
  return hash == mismatch.sealed.hash &&
         std::ranges::all_of(gains, [](const auto& gain) { return gain.second == 0; });
}

struct Replaced {
  uint64_t samples = 0;
  // A digest has only the key of a payload. So such samples are taken out, to be fetched again.
  bool lacks_payloads = false;
};

absl::StatusOr<Replaced> Replace(store::Store& store, const std::string& name,
                                 const std::set<std::string>& metrics,
                                 std::span<const DifferingSample> samples) {
  std::map<uint64_t, SeriesRef> refs;
  for (const DifferingSample& sample : samples) refs[sample.series];
  std::set<uint64_t> found;
  const auto find = [&](const store::Part& part) {
    for (size_t i = 0; i < part.dimensions().size(); ++i) {
      const auto it =
          refs.find(seals::HashOfSeries(part.chart().labels, part.dimensions()[i].labels));
      if (it == refs.end()) continue;
      it->second = {part.id(), static_cast<DimensionId>(i)};
      found.insert(it->first);
    }
  };
  for (const std::string& metric : metrics) {
    const std::vector<Selector> selectors = SelectorsOf(metric, "");
    GAPLESS_RETURN_IF_ERROR(store::ForEachPart(store, {name, {}, selectors}, find));
  }

  struct Change {
    std::vector<Sample> wrong;
    std::vector<Sample> right;
  };
  std::map<PartId, Change> changes;
  for (const auto& [series, time, ours, theirs] : samples) {
    if (!found.contains(series)) continue;
    const SeriesRef ref = refs.at(series);
    if (ours) changes[ref.part].wrong.push_back({ref, {time, *ours}});
    if (theirs) changes[ref.part].right.push_back({ref, {time, *theirs}});
  }
  Replaced replaced;
  for (const auto& entry : changes) {
    const auto correct = [&](store::ChildStore& child) -> absl::Status {
      GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child.catalog().Find(entry.first));
      if (part == nullptr) return absl::OkStatus();
      replaced.samples += entry.second.wrong.size();
      if (part->kind() == ValueKind::kFloat)
        return child.Correct(*part, entry.second.wrong, entry.second.right);
      replaced.lacks_payloads = true;
      return child.Correct(*part, entry.second.wrong, {});
    };
    GAPLESS_RETURN_IF_ERROR(maintenance::EditChild(store, name, correct));
  }
  return replaced;
}

}  // namespace

absl::StatusOr<std::map<uint16_t, std::set<std::string>>> MetricsOf(
    store::Store& store, const std::string& child, const std::set<uint16_t>& groups) {
  std::map<uint16_t, std::set<std::string>> metrics;
  if (groups.empty()) return metrics;
  GAPLESS_RETURN_IF_ERROR(store::ForEachPart(store, {child}, [&](const store::Part& part) {
    const std::string_view metric = part.chart().labels.Get(kNameLabel);
    if (const uint16_t group = seals::GroupOf(metric); groups.contains(group)) {
      metrics[group].emplace(metric);
    }
  }));
  return metrics;
}

absl::Status WantAgain(store::Store& store, const std::string& child,
                       std::span<const seals::Mismatch> mismatches, Wanting wanting) {
  if (mismatches.empty()) return absl::OkStatus();
  const TimeRange span = mismatches.front().span;
  std::set<uint16_t> groups;
  for (const seals::Mismatch& mismatch : mismatches) groups.insert(mismatch.group);
  bool must_recall = false;
  const auto want = [&](store::ChildStore& child_store, store::Part& part) {
    if (!groups.contains(seals::GroupOf(part.chart().labels))) return;
    const bool is_copy = child_store.state().upstream.has_value();
    const TimeRange range = span.Intersect(part.extent());
    if (wanting != Wanting::kAsDamaged) {
      for (const auto& [gap, reason] : part.ledger().absent().Within(range)) {
        if (wanting == Wanting::kGaps || StateOf(reason) == GapState::kSkipped)
          replication::Refetch(child_store, part, gap);
      }
      return;
    }
    child_store.EditLedger(part, range, [&](Ledger& ledger) {
      ledger.MarkAbsent(range, GapReason::kDamaged);
      if (is_copy) ledger.Add(range, {});
    });
    must_recall |= is_copy && !part.binding();
  };
  const auto overlaps = [&](const store::Summary& parts) { return parts.extent.Overlaps(span); };
  GAPLESS_RETURN_IF_ERROR(store::EditEachPart(store, {child, overlaps}, want));
  return maintenance::EditChild(store, child, [&](store::ChildStore& child_store) {
    if (!child_store.state().upstream) return absl::OkStatus();
    // Only the end of a pass of announcements shows that upstream no longer has a part.
    if (must_recall) {
      replication::EditUpstream(child_store).is_recalled = true;
      child_store.Post(store::Event::kRecall);
    }
    replication::Recall(child_store, span);
    child_store.Post(store::Event::kReplan);
    child_store.DoubtSiblingMarks();
    return absl::OkStatus();
  });
}

absl::StatusOr<uint64_t> Correct(store::Store& store, Peers& peers, const std::string& child,
                                 const seals::Mismatch& mismatch,
                                 const std::function<bool()>& is_cancelled) {
  std::vector<std::unique_ptr<Remote>> remotes = peers.ConnectSiblings(child, is_cancelled);
  if (auto upstream = peers.Connect(child, is_cancelled); upstream.ok()) {
    remotes.push_back(*std::move(upstream));
  }
  if (remotes.empty()) return 0;
  GAPLESS_ASSIGN_OR_RETURN(auto of_groups, MetricsOf(store, child, {mismatch.group}));
  const std::set<std::string>& metrics = of_groups[mismatch.group];
  for (const std::unique_ptr<Remote>& remote : remotes) {
    const auto samples = FindDiffering(store, *remote, child, metrics, mismatch.span, is_cancelled);
    if (absl::IsCancelled(samples.status())) return samples.status();
    if (!samples.ok()) continue;
    // The peer may also have late samples that the seal does not count, or gaps of its own.
    std::vector<DifferingSample> chosen = *samples;
    if (!ProvesRight(chosen, mismatch)) {
      std::erase_if(chosen, [](const auto& sample) { return !sample.ours || !sample.theirs; });
    }
    if (!ProvesRight(chosen, mismatch)) continue;
    GAPLESS_ASSIGN_OR_RETURN(const Replaced replaced, Replace(store, child, metrics, chosen));
    if (replaced.lacks_payloads) {
      GAPLESS_RETURN_IF_ERROR(WantAgain(store, child, {&mismatch, 1}, Wanting::kAsDamaged));
    }
    LogWarn("samples that contradicted their seal were replaced",
            {{"child", child},
             {"metric", metrics.empty() ? "" : *metrics.begin()},
             {"first", FormatTime(chosen.front().time)},
             {"samples", replaced.samples}});
    return replaced.samples;
  }
  return 0;
}

}  // namespace gapless::verify
