#include "common/query_api/lookup/examine.h"

#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/model/deletion.h"
#include "common/store/format/part_records.h"
#include "common/store/part_cursor.h"

namespace gapless::query_api {
namespace {

// In the units of PartCursor::kCostPerTurn. It keeps the snapshot of a turn brief.
constexpr size_t kReadCost = 16;
constexpr size_t kCopiedBytesPerCost = 128;

// A part that is left for the snapshot.
struct Deferred {
  std::string_view child;
  store::PartImage image;
  // Of one in memory, with only the `wanted` dimensions.
  std::optional<store::SavedDefinition> names;
  DimensionMask wanted = 0;
};

// Whether each series of the block must have a sample in `range`, which the block overlaps.
bool FillsRange(const store::BlockEntry& block, TimeRange range) {
  if (range.Contains(block.range())) return true;
  return block.times_hash &&
         (range.Contains(block.range().first()) || range.Contains(block.range().before) ||
          block.longest_silence <= range.length());
}

class Examiner {
 public:
  Examiner(const Lookup& lookup, std::span<const ChildParts> children, SeriesSink& sink)
      : lookup_(lookup), rest_(children), sink_(sink) {}

  absl::Status Run() {
    while (!rest_.empty() && !sink_.is_full()) {
      GAPLESS_RETURN_IF_ERROR(Turn());
      GAPLESS_RETURN_IF_ERROR(lookup_.job.Check());
      GAPLESS_RETURN_IF_ERROR(lookup_.job.Reserve(sink_.bytes()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Turn() {
    GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, lookup_.store.Read());
    cost_ = 0;
    deferred_.clear();
    while (!rest_.empty() && LookAt(view.Find(rest_.front().child))) {
      rest_ = rest_.subspan(1);
      next_ = {};
    }
    if (deferred_.empty()) return absl::OkStatus();
    store::Snapshot snapshot = std::move(view).Unlock();
    for (Deferred& part : deferred_) {
      if (sink_.is_full()) break;
      DropUnwanted(part);
      if (!part.names) GAPLESS_RETURN_IF_ERROR(ReadNames(snapshot, part));
      GAPLESS_RETURN_IF_ERROR(FindSamples(snapshot, part));
      part.names.reset();  // Those of a whole turn could take 32 MiB.
    }
    return absl::OkStatus();
  }

  // Returns whether it is done with the child.
  bool LookAt(const store::ChildStore* child) {
    if (child == nullptr) return true;
    const store::PartSet& parts = rest_.front().parts;
    for (auto id = parts.First(next_); id; id = parts.First(store::After(*id))) {
      next_ = *id;
      if (++cost_ > store::PartCursor::kCostPerTurn) return false;
      if (const store::Part* part = child->catalog().FindLoaded(*id)) {
        LookAt(*child, *part);
      } else if (child->catalog().Has(*id)) {
        cost_ += kReadCost;
        deferred_.push_back({rest_.front().child, store::PartImage(child->id(), *id)});
      }
    }
    return true;
  }

  void LookAt(const store::ChildStore& child, const store::Part& part) {
    const store::Chart& chart = part.chart();
    if (!part.held().Overlaps(lookup_.range) || !Chooses(chart.labels, part.kind())) return;
    cost_ += part.dimensions().size();
    DimensionMask wanted = 0;
    std::vector<Labels> copies;
    for (size_t i = 0; i < part.dimensions().size(); ++i) {
      const store::Dimension& dimension = part.dimensions()[i];
      const bool is_float = part.kind() == ValueKind::kFloat;
      const Labels plain = is_float ? Labels() : WithKind(dimension.labels, ValueKind::kFloat);
      const SeriesView series{child.name(), chart.labels, is_float ? dimension.labels : plain,
                              chart.metadata};
      if (!IsWanted(series)) continue;
      if (!dimension.head.empty() && lookup_.range.Contains(dimension.head.last_appended())) {
        sink_.Take(series);
        continue;
      }
      wanted |= MaskOf(i);
      copies.resize(part.dimensions().size());
      copies[i] = series.dimension;
      cost_ += series.dimension.packed().size() / kCopiedBytesPerCost;
    }
    if (wanted == 0) return;
    store::SavedDefinition names{
        .labels = chart.labels, .metadata = chart.metadata, .dimensions = std::move(copies)};
    deferred_.push_back({rest_.front().child, store::PartImage(child, part, lookup_.range, wanted),
                         std::move(names), wanted});
    cost_ += kReadCost + deferred_.back().image.bytes() / kCopiedBytesPerCost;
  }

  bool Chooses(const Labels& chart, ValueKind kind) const {
    return kind != ValueKind::kExemplar && lookup_.match.selector().MatchesChart(chart);
  }

  bool IsWanted(const SeriesView& series) const {
    return sink_.Wants(series) && lookup_.match.selector().MatchesDimension(series.dimension) &&
           !IsStandIn(series.dimension);
  }

  static SeriesView ViewOf(std::string_view child, const store::SavedDefinition& names,
                           size_t dimension) {
    return {child, names.labels, names.dimensions[dimension], names.metadata};
  }

  absl::Status ReadNames(store::Snapshot& snapshot, Deferred& part) const {
    GAPLESS_ASSIGN_OR_RETURN(store::SavedDefinition names, snapshot.DefinitionOf(part.image));
    if (!Chooses(names.labels, names.kind)) return absl::OkStatus();
    for (size_t i = 0; i < names.dimensions.size(); ++i) {
      Labels& labels = names.dimensions[i];
      if (names.kind != ValueKind::kFloat) labels = WithKind(labels, ValueKind::kFloat);
      if (IsWanted(ViewOf(part.child, names, i))) part.wanted |= MaskOf(i);
    }
    part.names = std::move(names);
    return absl::OkStatus();
  }

  // These series have a sample in the range. The sink may then want fewer of the others.
  void Offer(Deferred& part, DimensionMask found) {
    found &= part.wanted;
    if (found == 0 || !part.names) return;
    part.wanted &= ~found;
    for (; found != 0; found &= found - 1) {
      const SeriesView series = ViewOf(part.child, *part.names, std::countr_zero(found));
      if (sink_.Wants(series)) sink_.Take(series);
    }
    DropUnwanted(part);
  }

  void DropUnwanted(Deferred& part) const {
    if (!part.names) return;
    for (DimensionMask rest = part.wanted; rest != 0; rest &= rest - 1) {
      const int dimension = std::countr_zero(rest);
      if (!sink_.Wants(ViewOf(part.child, *part.names, dimension)))
        part.wanted &= ~MaskOf(dimension);
    }
  }

  // Tries the block index first, and decodes only what that leaves in doubt.
  absl::Status FindSamples(store::Snapshot& snapshot, Deferred& part) {
    if (part.wanted == 0) return absl::OkStatus();
    const TimeRange range = lookup_.range;
    std::vector<store::BlockEntry> edges;
    const auto visit = [&](const store::BlockEntry& block) {
      FillsRange(block, range) ? Offer(part, block.header.dimensions) : edges.push_back(block);
      return part.wanted != 0;
    };
    GAPLESS_RETURN_IF_ERROR(snapshot.ForEachBlock(part.image, range, visit));
    for (const auto& [dimension, head] : part.image.head().series) {
      if ((part.wanted & MaskOf(dimension)) == 0) continue;
      if (!PointsIn({.points = head.Decode()}, range).empty()) Offer(part, MaskOf(dimension));
    }
    for (const store::BlockEntry& block : edges) {
      if ((part.wanted & block.header.dimensions) == 0) continue;
      GAPLESS_ASSIGN_OR_RETURN(const Columns columns,
                               snapshot.DecodeBlock(part.image, block, part.wanted));
      DimensionMask found = 0;
      for (const Column& column : columns) {
        if (!PointsIn(column, range).empty()) found |= MaskOf(column.dimension);
      }
      Offer(part, found);
    }
    return absl::OkStatus();
  }

  const Lookup& lookup_;
  // What is left starts with this part of the first child.
  std::span<const ChildParts> rest_;
  PartId next_{};
  SeriesSink& sink_;
  // Of this turn.
  size_t cost_ = 0;
  std::vector<Deferred> deferred_;
};

}  // namespace

absl::Status Examine(const Lookup& lookup, std::span<const ChildParts> children, SeriesSink& sink) {
  return Examiner(lookup, children, sink).Run();
}

}  // namespace gapless::query_api
