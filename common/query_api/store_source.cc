#include "common/query_api/store_source.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "common/base/status.h"
#include "common/query/query.h"
#include "common/query_api/part_reads.h"

namespace gapless::query_api {
namespace {

// A batch is about this much work, which is worth waking another thread for, and yet lets a query
// of one chart use several. Its windows then fit in little memory too.
constexpr double kSamplesPerBatch = 1 << 16;
constexpr size_t kMaxSeriesPerBatch = 64;
// A block is read once for each batch that has series of it. This many series are worth that, as
// long as one window of them all has no more samples than the second figure.
constexpr size_t kSeriesWorthARead = 4;
constexpr double kMaxSamplesInWindows = 1 << 20;

struct ChosenPart {
  std::shared_ptr<const query::PartNames> names;
  // Of one series, roughly.
  double samples = 0;
  double samples_in_window = 0;
};

ChosenPart Choose(const store::ChildStore& child, const store::Part& part, DimensionMask chosen,
                  const promql::Windows& windows) {
  const double samples = static_cast<double>(part.sealed_samples() + part.head_samples()) /
                         static_cast<double>(part.dimensions().size());
  const auto samples_in = [&](Millis length) {
    return samples * std::min(1.0, std::chrono::duration<double>(length) / part.held().length());
  };
  return {query::PartNames::Of(child, part, chosen),
          samples_in(part.held().Intersect(windows.hull()).length()), samples_in(windows.width)};
}

// With the labels of its series, as the batches will have them.
size_t BytesOf(const query::PartNames& names) {
  constexpr size_t kBytesPerSeries = 96;
  const size_t shared = kBytesPerSeries + names.labels.packed().size() + names.child.size();
  return 2 * names.bytes() + std::popcount(names.chosen) * shared;
}

// Deals the chosen series out to batches.
class Batcher {
 public:
  Batcher(store::Store& store, const promql::Windows& windows) : store_(store), windows_(windows) {}

  std::vector<promql::Batch> Deal(std::span<const ChosenPart> parts) {
    for (const ChosenPart& part : parts) {
      if (part.names->kind != ValueKind::kHistogram) continue;
      ForEachSeries(part, [&](const Labels& labels, DimensionMask dimension) {
        unpaired_histograms_.emplace(labels, PartShare{part.names, dimension});
      });
    }
    // The floats go first, since they take along the histograms that have their labels.
    for (const ValueKind kind : {ValueKind::kFloat, ValueKind::kHistogram}) {
      for (const ChosenPart& part : parts) {
        if (part.names->kind != kind) continue;
        ForEachSeries(part, [&](const Labels& labels, DimensionMask dimension) {
          Add(part, dimension, labels);
        });
      }
    }
    CloseBatch();
    return std::move(batches_);
  }

 private:
  static void ForEachSeries(const ChosenPart& part,
                            absl::FunctionRef<void(const Labels&, DimensionMask)> visit) {
    for (DimensionMask rest = part.names->chosen; rest != 0; rest &= rest - 1) {
      const auto dimension = static_cast<DimensionId>(std::countr_zero(rest));
      visit(Labels::FromValid(part.names->LabelsOf(dimension)), MaskOf(dimension));
    }
  }

  void Add(const ChosenPart& part, DimensionMask dimension, const Labels& labels) {
    const auto histograms = unpaired_histograms_.extract(labels);
    if (part.names->kind == ValueKind::kFloat && histograms) {
      return AddMixed({part.names, dimension}, histograms.mapped(), labels);
    }
    if (part.names->kind == ValueKind::kHistogram && !histograms) return;
    if (IsFullFor(part)) CloseBatch();
    if (shares_.empty() || shares_.back().names != part.names) shares_.push_back({part.names});
    shares_.back().dimensions |= dimension;
    series_.push_back(labels);
    samples_ += part.samples;
  }

  bool IsFullFor(const ChosenPart& part) const {
    if (series_.size() == kMaxSeriesPerBatch) return true;
    if (samples_ < kSamplesPerBatch) return false;
    const size_t of_part = std::popcount(shares_.back().dimensions);
    return shares_.back().names != part.names || of_part >= kSeriesWorthARead ||
           static_cast<double>(of_part) * part.samples_in_window >= kMaxSamplesInWindows;
  }

  void CloseBatch() {
    if (series_.empty()) return;
    batches_.push_back(
        {std::exchange(series_, {}),
         std::bind_front(ReadShares, std::ref(store_), std::exchange(shares_, {}), windows_)});
    samples_ = 0;
  }

  void AddMixed(const PartShare& floats, const PartShare& histograms, const Labels& labels) {
    batches_.push_back(
        {{labels},
         std::bind_front(ReadMixedSeries, std::ref(store_), floats, histograms, windows_)});
  }

  store::Store& store_;
  const promql::Windows& windows_;
  absl::flat_hash_map<Labels, PartShare> unpaired_histograms_;
  std::vector<promql::Batch> batches_;
  // Of the batch at hand.
  std::vector<Labels> series_;
  std::vector<PartShare> shares_;
  double samples_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<promql::Batch>> StoreSource::Select(const Selector& selector,
                                                               const promql::Windows& windows,
                                                               Admit admit) {
  using enum store::PartCursor::Step;
  const query::Query query{.child = only_child_, .selectors = {selector}, .range = windows.hull()};
  store::PartScope scope = query.Parts();
  scope.filter = [&](const store::Summary& summary) {
    return summary.extent.Overlaps(query.range);
  };
  std::vector<ChosenPart> parts;
  // Since the last were admitted, which cannot be done with the store's lock.
  size_t series = 0;
  size_t bytes = 0;
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part == nullptr) {
      if (!query.MatchesChild(child.name())) return kSkipChild;
      if (observer_ != nullptr) observer_->OnChild(child, windows);
      return kNext;
    }
    if (bytes >= query::kScanBytesPerTurn) return kStop;
    if (part->kind() == ValueKind::kExemplar || !part->extent().Overlaps(query.range)) return kNext;
    const DimensionMask chosen = query.Choose(child.name(), *part);
    if (chosen == 0) return kNext;
    if (observer_ != nullptr) observer_->OnPart(child, *part, chosen, windows);
    if (!windows.Overlaps(part->held())) return kNext;
    series += std::popcount(chosen);
    bytes += BytesOf(*parts.emplace_back(Choose(child, *part, chosen, windows)).names);
    return kNext;
  };
  for (store::PartCursor cursor(std::move(scope)); !cursor.is_at_end();) {
    GAPLESS_RETURN_IF_ERROR(cursor.Walk(store_, visit));
    GAPLESS_RETURN_IF_ERROR(admit(std::exchange(series, 0), std::exchange(bytes, 0)));
  }
  return Batcher(store_, windows).Deal(parts);
}

}  // namespace gapless::query_api
