#include "common/replication/receive/binder.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "common/base/status.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::replication {
namespace {

// Leaves room for the parts that this store may have to add after it.
constexpr uint32_t kMaxPart = std::numeric_limits<int32_t>::max();

absl::StatusOr<std::vector<Labels>> GetDimensions(const v1::Definition& definition) {
  if (definition.dimensions_size() > static_cast<int>(kMaxDimensions)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxDimensions, " dimensions"));
  }
  std::vector<Labels> dimensions;
  for (const std::string& packed : definition.dimensions()) {
    GAPLESS_ASSIGN_OR_RETURN(Labels labels, Labels::FromPacked(packed));
    GAPLESS_RETURN_IF_ERROR(CheckDimensionLabels(labels));
    if (std::ranges::count(dimensions, labels) > 0) {
      return absl::InvalidArgumentError("a chart has one dimension twice");
    }
    dimensions.push_back(std::move(labels));
  }
  return dimensions;
}

Metadata GetMetadata(const v1::Definition& definition) {
  const bool is_known = v1::MetricType_IsValid(definition.type());
  return {is_known ? static_cast<MetricType>(definition.type()) : MetricType::kUnknown,
          definition.help()};
}

// A definition, and what the store has of it.
struct Lookup {
  Labels labels;
  std::vector<Labels> dimensions;
  const store::Chart* chart = nullptr;
  store::Part* part = nullptr;
  std::vector<std::optional<store::Series>> found;
};

absl::StatusOr<Lookup> LookUp(const store::ChildStore& child, const v1::Definition& definition) {
  Lookup lookup;
  GAPLESS_ASSIGN_OR_RETURN(lookup.labels, Labels::FromPacked(definition.labels()));
  GAPLESS_RETURN_IF_ERROR(CheckChartLabels(lookup.labels));
  GAPLESS_ASSIGN_OR_RETURN(lookup.dimensions, GetDimensions(definition));
  if (definition.number() > kMaxPart || definition.help().size() > kMaxHelpBytes) {
    return absl::InvalidArgumentError("a definition's part or help is past its limit");
  }
  if (!v1::ValueKind_IsValid(definition.kind())) {
    return absl::InvalidArgumentError(
        "a part has a kind of value that only a later release stores");
  }

  const auto kind = static_cast<ValueKind>(definition.kind());
  const auto is_of_kind = [&](const Labels& labels) {
    // WithKind interns a copy, which the many floats can do without.
    return kind == ValueKind::kFloat ? KindOf(labels) == kind : WithKind(labels, kind) == labels;
  };
  if (!std::ranges::all_of(lookup.dimensions, is_of_kind) ||
      (kind != ValueKind::kFloat && lookup.dimensions.size() > 1)) {
    return absl::InvalidArgumentError("a part's dimensions do not suit its kind of value");
  }
  const store::Catalog& catalog = child.catalog();
  lookup.found.resize(lookup.dimensions.size());
  GAPLESS_ASSIGN_OR_RETURN(lookup.chart, catalog.FindChart(lookup.labels));
  if (lookup.chart == nullptr) return lookup;
  GAPLESS_ASSIGN_OR_RETURN(lookup.part, catalog.FindPart(lookup.labels, definition.number()));
  for (size_t i = 0; i < lookup.dimensions.size(); ++i) {
    GAPLESS_ASSIGN_OR_RETURN(lookup.found[i],
                             catalog.FindSeries(*lookup.chart, lookup.dimensions[i], i));
    if (lookup.found[i] || lookup.part == nullptr || !IsStandIn(lookup.dimensions[i])) continue;
    // The peer has erased the labels before this store.
    const std::span<const store::Dimension> own = lookup.part->dimensions();
    const auto same =
        std::ranges::find(own, lookup.dimensions[i],
                          [](const store::Dimension& series) { return StandInFor(series.labels); });
    if (same != own.end())
      lookup.found[i] = {lookup.part, static_cast<DimensionId>(same - own.begin())};
  }
  return lookup;
}

bool AreNumberedAlike(std::span<const SeriesRef> series, const store::Part& part) {
  for (size_t i = 0; i < series.size(); ++i) {
    if (series[i] != SeriesRef{part.id(), static_cast<DimensionId>(i)}) return false;
  }
  return true;
}

}  // namespace

void EraseIfDeleted(store::ChildStore& child, const store::Part& part,
                    std::span<const SeriesRef> others) {
  if (child.state().decisions.deletions.empty()) return;
  if (!child.DeletedOf(part, kAllTime).empty()) child.EraseAgain(part.id());
  for (const SeriesRef series : others) {
    const store::Part* holder = child.catalog().FindLoaded(series.part);
    if (holder != &part && holder != nullptr && !child.DeletedOf(*holder, kAllTime).empty())
      child.EraseAgain(series.part);
  }
}

absl::StatusOr<Adopted> FindAdopted(const store::ChildStore& child,
                                    const v1::Definition& definition) {
  GAPLESS_ASSIGN_OR_RETURN(const Lookup lookup, LookUp(child, definition));
  Adopted adopted{lookup.part};
  for (const auto& series : lookup.found) {
    if (series) adopted.series.push_back(series->ref());
  }
  return adopted;
}

absl::StatusOr<Adopted> Adopt(store::ChildStore& child, const v1::Definition& definition) {
  GAPLESS_ASSIGN_OR_RETURN(Lookup lookup, LookUp(child, definition));
  auto& [labels, dimensions, chart, part, found] = lookup;
  if (part == nullptr) {
    part = &child.AddPart(labels, chart, definition.number(),
                          static_cast<ValueKind>(definition.kind()));
    child.SetPriority(*part, definition.is_priority());
  }
  // Otherwise upstream's words stand, which may be newer than the sibling's.
  if (chart == nullptr)
    GAPLESS_RETURN_IF_ERROR(child.Describe(part->chart(), GetMetadata(definition)));
  Adopted adopted{part};
  const bool is_grown =
      !std::ranges::all_of(found, [](const auto& series) { return series.has_value(); });
  for (size_t i = 0; i < dimensions.size(); ++i) {
    if (!found[i]) {
      GAPLESS_ASSIGN_OR_RETURN(found[i], child.AddSeries(part->chart(), dimensions[i], *part));
    }
    adopted.series.push_back(found[i].value().ref());
  }
  if (is_grown) EraseIfDeleted(child, *part, adopted.series);
  adopted.is_numbered_alike = AreNumberedAlike(adopted.series, *part);
  return adopted;
}

absl::StatusOr<Bound> Bind(store::ChildStore& child, PartId remote_id,
                           const v1::Definition& definition, SeriesRoom room) {
  GAPLESS_ASSIGN_OR_RETURN(Lookup lookup, LookUp(child, definition));
  auto& [labels, dimensions, chart, part, found] = lookup;
  GAPLESS_ASSIGN_OR_RETURN(const store::Part* named, child.replica().FindByRemoteId(remote_id));
  if (named != nullptr && named != part) {
    return absl::InvalidArgumentError("one id names two charts");
  }
  const DimensionMask active = room.active_at ? ~definition.ended_dimensions() : 0;
  const bool is_bound =
      part != nullptr && part->binding() && part->binding()->remote_id == remote_id;
  const size_t known = is_bound ? part->binding()->remote_dimensions : 0;
  // A bundle may be older than what has come since.
  if (dimensions.size() < known) return Bound{.part = part, .old_series = part->all_dimensions()};
  // A binding covers a prefix of the dimensions. A wiped child may number new series before those
  // that this store has, and the latter must go on flowing. So all up to the last known active
  // series is admitted, even past the limit.
  size_t needed = dimensions.size();
  while (needed > 0 && ((active & MaskOf(needed - 1)) == 0 || !found[needed - 1])) --needed;
  size_t admitted = 0;
  for (; admitted < dimensions.size(); ++admitted) {
    if ((active & MaskOf(admitted)) == 0 || found[admitted]) continue;
    if (room.series > 0) {
      --room.series;
    } else if (admitted >= needed) {
      break;
    }
  }
  const bool is_partial = admitted < dimensions.size();
  if (is_partial && admitted == 0 && part == nullptr) return Bound{.is_partial = true};

  if (part == nullptr) {
    part = &child.AddPart(labels, chart, definition.number(),
                          static_cast<ValueKind>(definition.kind()));
  }
  child.SetPriority(*part, definition.is_priority());
  const DimensionMask old_series = part->all_dimensions();
  GAPLESS_RETURN_IF_ERROR(child.Describe(part->chart(), GetMetadata(definition)));
  std::vector<SeriesRef> series;
  for (size_t i = 0; i < admitted; ++i) {
    // A new series takes its room now, though its samples may be long in coming.
    const auto active_at = (active & MaskOf(i)) != 0 ? room.active_at : std::nullopt;
    if (!found[i]) {
      GAPLESS_ASSIGN_OR_RETURN(found[i],
                               child.AddSeries(part->chart(), dimensions[i], *part, active_at));
    }
    series.push_back(found[i].value().ref());
  }
  if (AreNumberedAlike(series, *part)) series = std::vector<SeriesRef>();

  const Bound bound{
      part,       !part->binding(), part->binding() && !is_bound,     admitted > known,
      is_partial, old_series,       store::SpeaksForOtherParts(*part)};
  child.replica().SetBinding(*part, store::Binding{remote_id, static_cast<uint32_t>(admitted)},
                             std::move(series));
  return bound;
}

absl::StatusOr<std::vector<store::Part*>> FindBound(const store::ChildStore& child,
                                                    std::span<const Sample> rows) {
  const store::ReplicaState::Parts& bound = child.replica().loaded_by_remote_id();
  std::vector<store::Part*> parts(rows.size());
  auto it = bound.end();
  for (size_t i = 0; i < rows.size(); ++i) {
    // A row's parts mostly come in order of id.
    const PartId id = rows[i].series.part;
    if (it != bound.end() && it->first != id) ++it;
    if (it == bound.end() || it->first != id) it = bound.find(id);
    if (it == bound.end()) {
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* loaded, child.replica().FindByRemoteId(id));
      if (loaded == nullptr) return std::vector<store::Part*>();
      it = bound.find(id);
    }
    parts[i] = it->second;
  }
  return parts;
}

bool HasErased(const store::ChildStore& child, const store::Part& part, DimensionMask series) {
  if (child.state().decisions.deletions.empty()) return false;
  for (series &= part.all_dimensions(); series != 0; series &= series - 1) {
    if (IsStandIn(part.dimensions()[std::countr_zero(series)].labels)) return true;
  }
  return false;
}

absl::StatusOr<Fingerprint> FingerprintOfBound(const store::ChildStore& child,
                                               const store::Part& part, TimeRange range) {
  const store::Binding binding = part.binding().value();
  if (!IsNumberedAlike(part)) return store::FingerprintOf(child, part.bound_series(), range);
  return store::FingerprintOf(child, part, range, MaskOfFirst(binding.remote_dimensions));
}

absl::StatusOr<std::optional<SeriesRef>> LocalSeries(const store::ChildStore& child,
                                                     const store::Part& part,
                                                     DimensionId remote_dimension) {
  const SeriesRef series = IsNumberedAlike(part) ? SeriesRef{part.id(), remote_dimension}
                                                 : part.bound_series()[remote_dimension];
  GAPLESS_ASSIGN_OR_RETURN(const store::Part* holder, child.catalog().Find(series.part));
  if (holder == nullptr || HasErased(child, *holder, MaskOf(series.dimension))) return std::nullopt;
  return series;
}

}  // namespace gapless::replication
