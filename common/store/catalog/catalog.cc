// Looking up and editing the catalog. catalog_pages.cc has the searching and the saving.

#include "common/store/catalog/catalog.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "common/base/status.h"
#include "common/store/catalog/several_parts.h"
#include "common/store/format/part_records.h"

namespace gapless::store {
namespace {

std::optional<Series> FindIn(Part& part, const Labels& dimension, size_t hint) {
  const size_t count = part.dimensions().size();
  for (size_t n = 0, i = hint < count ? hint : 0; n < count; ++n, i = i + 1 < count ? i + 1 : 0) {
    if (part.dimensions()[i].labels == dimension) return Series{&part, static_cast<DimensionId>(i)};
  }
  return std::nullopt;
}

}  // namespace

Catalog::Catalog(tables::WriteBuffer& buffer, ChildId child, Owner& owner)
    : buffer_(buffer),
      child_(child),
      owner_(owner),
      names_(buffer, child),
      labels_(buffer, child) {}

Chart* Catalog::FindLoadedChart(const Labels& labels) const {
  const auto it = charts_.find(labels);
  return it == charts_.end() ? nullptr : it->get();
}

absl::StatusOr<Part*> Catalog::Find(PartId id) const {
  if (Part* part = FindLoaded(id)) return part;
  if (!Has(id)) return nullptr;
  absl::StatusOr<Part*> part = Load(id);
  return part.ok() ? part : buffer_.NoteRead(part.status());
}

absl::StatusOr<Part*> Catalog::Load(PartId id) const {
  GAPLESS_ASSIGN_OR_RETURN(SavedDefinition saved, ReadDefinition(buffer_, child_, id));
  GAPLESS_ASSIGN_OR_RETURN(SavedPartState state, owner_.ReadState(id));
  const bool is_shared = (pages_.at(PageOf(id)).shared & BitOf(id)) != 0;
  GAPLESS_ASSIGN_OR_RETURN(Chart * chart, LoadChart(saved.labels, is_shared));
  if (!is_shared || saved.revision > chart->several_->described) {
    chart->metadata = std::move(saved.metadata);
    if (is_shared) chart->several_->described = saved.revision;
  }
  Part& part = Attach(id, *chart, saved.number, saved.kind);
  part.dimensions_.reserve(saved.dimensions.size());
  for (Labels& labels : saved.dimensions) AttachDimension(part, std::move(labels));
  unloaded_summaries_.erase(PageOf(id));
  owner_.NoteLoaded(part, saved.revision, std::move(state));
  return &part;
}

absl::StatusOr<Chart*> Catalog::LoadChart(const Labels& labels, bool is_shared) const {
  if (Chart* chart = FindLoadedChart(labels)) {
    if (is_shared && chart->several_) return chart;
    return absl::DataLossError("two charts have the same labels");
  }
  auto chart = std::make_unique<Chart>(labels);
  if (is_shared) {
    // It has no entry while all of its parts are unindexed, and those add themselves.
    GAPLESS_ASSIGN_OR_RETURN(ChartEntry entry, names_.FindChart(labels));
    chart->several_ = std::make_unique<Chart::Several>();
    chart->several_->parts.insert(entry.parts.begin(), entry.parts.end());
    chart->several_->described = entry.described;
    chart->metadata = std::move(entry.metadata);
  }
  return charts_.insert(std::move(chart)).first->get();
}

Part& Catalog::Attach(PartId id, Chart& chart, uint32_t number, ValueKind kind) const {
  Part& part = parts_.Add(id, std::unique_ptr<Part>(new Part()));
  part.id_ = id;
  part.chart_ = &chart;
  part.number_ = number;
  part.kind_ = kind;
  part.is_priority_ = priority_.Contains(id);
  loaded_.Add(id);
  if (chart.several_) {
    chart.several_->parts[number] = id;
    ++chart.several_->loaded_parts;
  } else {
    chart.only_ = &part;
  }
  return part;
}

Series Catalog::AttachDimension(Part& part, Labels labels) {
  const Series series{&part, static_cast<DimensionId>(part.dimensions().size())};
  // Most parts keep the few dimensions that they start with, so it keeps no spare capacity.
  part.dimensions_.push_back({.labels = std::move(labels)});
  if (part.chart().several_) part.chart_->several_->loaded_series.insert(series);
  return series;
}

void Catalog::Detach(Part& part) {
  Chart& chart = *part.chart_;
  if (chart.several_) {
    for (const Dimension& series : part.dimensions()) {
      chart.several_->loaded_series.erase(series.labels);
    }
    --chart.several_->loaded_parts;
  }
  if (!chart.several_ || (chart.several_->loaded_parts == 0 && !dirty_charts_.contains(&chart))) {
    charts_.erase(charts_.find(chart.labels));
  }
  const PartId id = part.id();
  loaded_.Remove(id);
  parts_.Remove(id);
}

void Catalog::Unload(Part& part) {
  unloaded_summaries_.erase(PageOf(part.id()));
  Detach(part);
  // A burst must not leave its tables behind.
  constexpr size_t kSpareSlots = 4096;
  if (charts_.capacity() > 8 * charts_.size() + kSpareSlots) charts_.rehash(0);
}

absl::StatusOr<const Chart*> Catalog::FindChart(const Labels& labels) const {
  if (const Chart* chart = FindLoadedChart(labels)) return chart;
  if (is_all_loaded()) return nullptr;
  GAPLESS_ASSIGN_OR_RETURN(const ChartEntry entry, names_.FindChart(labels));
  if (!entry.parts.empty()) GAPLESS_RETURN_IF_ERROR(Find(entry.parts.back().second).status());
  return FindLoadedChart(labels);
}

absl::StatusOr<Part*> Catalog::FindPart(const Labels& labels, uint32_t number) const {
  GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, FindChart(labels));
  if (chart == nullptr) return nullptr;
  if (!chart->several_) return chart->only_->number() == number ? chart->only_ : nullptr;
  const auto it = chart->several_->parts.find(number);
  return it == chart->several_->parts.end() ? nullptr : Find(it->second);
}

absl::StatusOr<Part*> Catalog::FindLastPart(const Chart& chart) const {
  return chart.several_ ? Find(chart.several_->parts.rbegin()->second) : chart.only_;
}

absl::StatusOr<Part*> Catalog::FindLastFloatPart(const Chart& chart, bool is_priority) const {
  if (!chart.several_) {
    Part* only = chart.only_;
    return only->is_priority() == is_priority && only->kind() == ValueKind::kFloat ? only : nullptr;
  }
  // Each series of a part may have been followed by a part for its histograms and its exemplars.
  size_t others = 2 * kMaxDimensions;
  for (const auto& [number, id] : std::views::reverse(chart.several_->parts)) {
    if (priority_.Contains(id) != is_priority) continue;
    GAPLESS_ASSIGN_OR_RETURN(Part * part, Find(id));
    if (part == nullptr || part->kind() == ValueKind::kFloat) return part;
    if (others-- == 0) break;
  }
  return nullptr;
}

absl::StatusOr<std::optional<Series>> Catalog::FindSeries(const SeriesName& name) const {
  GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, FindChart(name.chart));
  return chart == nullptr ? std::nullopt : FindSeries(*chart, name.dimension);
}

absl::StatusOr<std::optional<Series>> Catalog::FindSeries(const Chart& chart,
                                                          const Labels& dimension,
                                                          size_t hint) const {
  if (!chart.several_) return FindIn(*chart.only_, dimension, hint);
  const Chart::Several& several = *chart.several_;
  if (const auto it = several.loaded_series.find(dimension); it != several.loaded_series.end()) {
    return *it;
  }
  if (several.loaded_parts == several.parts.size()) return std::nullopt;
  GAPLESS_ASSIGN_OR_RETURN(const auto id, names_.FindSeries(chart.labels, dimension));
  GAPLESS_ASSIGN_OR_RETURN(Part * part, id ? Find(*id) : nullptr);
  return part == nullptr || part->chart_ != &chart ? std::nullopt : FindIn(*part, dimension, hint);
}

absl::StatusOr<Part*> Catalog::LoadByRemoteId(PartId remote_id) const {
  if (is_all_loaded()) return nullptr;
  GAPLESS_ASSIGN_OR_RETURN(const auto id, names_.FindRemoteId(remote_id));
  GAPLESS_ASSIGN_OR_RETURN(Part * part, id ? Find(*id) : nullptr);
  const bool is_bound =
      part != nullptr && part->binding() && part->binding()->remote_id == remote_id;
  return is_bound ? part : nullptr;
}

absl::StatusOr<const LabelSketch*> Catalog::Sketch(size_t& cost) const {
  if (sketch_ && !sketch_->is_worn()) return &*sketch_;
  LabelSketch::Builder builder;
  const auto add = [&](Label label) {
    ++cost;
    return builder.Add(label);
  };
  for (auto id = unindexed_.begin(); id != unindexed_.end() && !builder.has_given_up(); ++id) {
    const Part& part = *FindLoaded(*id);
    for (const Label label : part.chart().labels) add(label);
    for (const Dimension& series : part.dimensions()) {
      for (const Label label : series.labels) add(label);
    }
  }
  const PartSet all = SelectRoughly(AnyPart, nullptr);
  const auto add_key = [&](const IndexedLabel& key) {
    return add({key.name, key.value}) ? LabelCursor::Step::kValue : LabelCursor::Step::kName;
  };
  for (LabelCursor cursor(child_, ""); !cursor.is_at_end() && !builder.has_given_up();) {
    const absl::Status read = cursor.Read(buffer_, all, SIZE_MAX, add_key);
    if (!read.ok()) return buffer_.NoteRead(read);
  }
  return &sketch_.emplace(builder.Build());
}

bool Catalog::HasRoom(const Part& part, const Labels& dimension) {
  if (KindOf(dimension) != part.kind()) return false;
  // One row must fit into a block, and a single payload can nearly fill one.
  if (part.kind() != ValueKind::kFloat) return part.dimensions().empty();
  size_t bytes = dimension.packed().size();
  for (const Dimension& other : part.dimensions()) bytes += other.labels.packed().size();
  return part.dimensions().size() < kMaxDimensions && bytes <= kMaxDefinitionBytes;
}

void Catalog::MarkUnindexed(PartId id) {
  if (unindexed_.Contains(id)) return;
  unindexed_.Add(id);
  dirty_pages_.insert(PageOf(id));
}

void Catalog::Share(Chart& chart) {
  Part& only = *std::exchange(chart.only_, nullptr);
  Chart::Several& several = *(chart.several_ = std::make_unique<Chart::Several>());
  several.parts[only.number()] = only.id();
  several.loaded_parts = 1;
  several.described = only.definition_revision();
  for (size_t i = 0; i < only.dimensions().size(); ++i) {
    several.loaded_series.insert(Series{&only, static_cast<DimensionId>(i)});
  }
  pages_.at(PageOf(only.id())).shared |= BitOf(only.id());
  dirty_pages_.insert(PageOf(only.id()));
  // Its series now need entries of their own.
  MarkUnindexed(only.id());
}

Part& Catalog::Add(PartId id, const Labels& labels, const Chart* chart, uint32_t number,
                   ValueKind kind) {
  Chart& own = chart != nullptr ? *FindLoadedChart(labels)
                                : **charts_.insert(std::make_unique<Chart>(labels)).first;
  Page& page = pages_[PageOf(id)];
  page.parts |= BitOf(id);
  if (chart == nullptr) {
    ++totals_.charts;
  } else {
    page.shared |= BitOf(id);
    if (!own.several_) Share(own);
  }
  ++part_count_;
  MarkUnindexed(id);
  if (sketch_) sketch_->Add(labels);
  return Attach(id, own, number, kind);
}

Series Catalog::AddDimension(Part& part, Labels labels) {
  ++totals_.series;
  if (sketch_) sketch_->Add(labels);
  MarkUnindexed(part.id());
  return AttachDimension(part, std::move(labels));
}

void Catalog::Rename(Series series, Labels labels) {
  Part& part = *series.part;
  Chart::Several* several = part.chart_->several_.get();
  if (sketch_) sketch_->Add(labels);
  if ((pages_.at(PageOf(part.id())).indexed & BitOf(part.id())) != 0) {
    labels_.RemoveSeries(series);
    if (several != nullptr) names_.DeleteSeries(part);
  }
  if (several != nullptr) several->loaded_series.erase(series.labels());
  part.dimensions_[series.dimension].labels = std::move(labels);
  if (several != nullptr) several->loaded_series.insert(series);
  MarkUnindexed(part.id());
}

absl::StatusOr<Part*> Catalog::Adopt(PartId id, SavedDefinition definition, SavedPartState state) {
  GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, FindChart(definition.labels));
  Part& part = Add(id, definition.labels, chart, definition.number, definition.kind);
  Chart::Several* several = part.chart_->several_.get();
  if (several == nullptr || definition.revision > several->described) {
    part.chart_->metadata = std::move(definition.metadata);
    if (several != nullptr) several->described = definition.revision;
  }
  for (Labels& labels : definition.dimensions) AddDimension(part, std::move(labels));
  SetPriority(part, definition.is_priority);
  NoteLedger(part, state.ledger);
  owner_.NoteLoaded(part, definition.revision, std::move(state));
  return &part;
}

void Catalog::SetPriority(Part& part, bool is_priority) {
  if (std::exchange(part.is_priority_, is_priority) == is_priority) return;
  if (!priority_.Remove(part.id())) priority_.Add(part.id());
  pages_.at(PageOf(part.id())).priority ^= BitOf(part.id());
  dirty_pages_.insert(PageOf(part.id()));
}

void Catalog::Describe(Part& part, const Metadata& metadata) {
  Chart& chart = *part.chart_;
  chart.metadata = metadata;
  if (!chart.several_) return;
  chart.several_->described = part.definition_revision();
  dirty_charts_.insert(&chart);
}

void Catalog::NoteLedger(const Part& part, const Ledger& ledger) {
  const Millis before = part.ledger().PendingLength();
  const Millis after = ledger.PendingLength();
  totals_.pending_millis += static_cast<double>((after - before).count());
  totals_.pending_parts += after > Millis(0) ? 1 : 0;
  totals_.pending_parts -= before > Millis(0) ? 1 : 0;
  if (!is_pending()) totals_.pending_millis = 0;
}

void Catalog::NoteBinding(const Part& part, const std::optional<Binding>& binding) {
  const std::optional<Binding> old = part.binding();
  if (old && binding && old->remote_id == binding->remote_id) return;
  const bool is_indexed = (pages_.at(PageOf(part.id())).indexed & BitOf(part.id())) != 0;
  if (old && is_indexed) names_.DeleteRemoteId(old->remote_id);
  if (binding) MarkUnindexed(part.id());
}

void Catalog::Index(PartId id, size_t limit) {
  const auto [first, end] = LabelIndexWriter::GroupAround(id);
  const bool is_new_group = std::all_of(pages_.lower_bound(PageOf(first)),
                                        pages_.upper_bound(PageOf(static_cast<PartId>(end - 1))),
                                        [](const auto& page) { return page.second.indexed == 0; });
  for (auto next = unindexed_.First(first); next && Raw(*next) < end && limit > 0;
       next = unindexed_.First(*next), --limit) {
    const Part& part = *FindLoaded(*next);
    Chart& chart = *part.chart_;
    labels_.Add(part, is_new_group);
    if (part.binding()) names_.PutRemoteId(part.binding()->remote_id, part.id());
    if (chart.several_) {
      names_.PutSeries(part);
      dirty_charts_.insert(&chart);
    } else {
      names_.PutChart(chart.labels, {.parts = {{part.number(), part.id()}}});
    }
    unindexed_.Remove(part.id());
    pages_.at(PageOf(part.id())).indexed |= BitOf(part.id());
    dirty_pages_.insert(PageOf(part.id()));
  }
}

void Catalog::Remove(Part& part) {
  const PartId id = part.id();
  Chart& chart = *part.chart_;
  Page& page = pages_.at(PageOf(id));
  if ((page.indexed & BitOf(id)) != 0) {
    labels_.Remove(part);
    chart.several_ ? names_.DeleteSeries(part) : names_.DeleteChart(chart.labels);
  }
  SetPriority(part, false);
  for (PageMask* mask : {&page.parts, &page.indexed, &page.shared}) *mask &= ~BitOf(id);
  dirty_pages_.insert(PageOf(id));
  unindexed_.Remove(id);
  --part_count_;
  totals_.series -= part.dimensions().size();
  totals_.charts -= chart.part_count() == 1 ? 1 : 0;
  if (chart.several_) {
    chart.several_->parts.erase(part.number());
    dirty_charts_.insert(&chart);
    if (chart.part_count() == 0) {
      names_.DeleteChart(chart.labels);
      dirty_charts_.erase(&chart);
    }
  }
  Detach(part);
}

void Catalog::Clear() {
  labels_.Clear();
  sketch_.reset();
  pages_ = {};
  pending_pages_ = {};
  part_count_ = 0;
  totals_ = saved_totals_ = {};
  unindexed_ = loaded_ = priority_ = {};
  charts_ = decltype(charts_)();
  parts_ = {};
  unloaded_summaries_ = {};
  dirty_pages_ = {};
  dirty_charts_ = {};
}

}  // namespace gapless::store
