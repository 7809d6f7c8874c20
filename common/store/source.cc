#include "common/store/source.h"

#include <algorithm>
#include <limits>

#include "common/model/status.h"
#include "common/store/records.h"
#include "common/store/write_marks.h"

namespace gapless {
namespace {

constexpr size_t kMaxDroppedSpans = 64;
constexpr size_t kMaxRecentWrites = 256;
// A reader that keeps up reports every second. Saving that would only wear the disk.
constexpr Millis kReaderSaveStep = std::chrono::seconds(30);

// Plain expiry is no news to anyone, so any other reason outranks it.
Dropped Join(Dropped a, Dropped b) {
  return {a.reason == GapReason::kExpired ? b.reason : a.reason, std::max(a.revision, b.revision)};
}

}  // namespace

Source::Source(Journal& journal, SourceId id, SourceState state)
    : journal_(journal), id_(id), state_(std::move(state)), recent_since_(journal.revision) {
  for (const auto& span : state_.dropped)
    last_change_ = std::max(last_change_, span.value.revision);
}

void Source::MarkEdited() {
  if (!std::exchange(is_edited_, true)) journal_.edited_sources.push_back(this);
}

SourceState& Source::EditState() {
  MarkEdited();
  state_is_unsaved_ = true;
  return state_;
}

Progress& Source::EditProgress() {
  MarkEdited();
  progress_is_unsaved_ = true;
  return progress_;
}

void Source::SaveState(Chart& chart) {
  MarkEdited();
  if (!std::exchange(chart.state_is_unsaved, true)) unsaved_charts_.push_back(chart.id);
}

Revision Source::OpenRevision() {
  if (!open_) {
    MarkEdited();
    open_ = Change{.revision = journal_.Advance()};
    open_earliest_ = kAllTime.before;
  }
  return open_->revision;
}

void Source::SaveDefinition(Chart& chart) {
  const Revision revision = OpenRevision();
  if (chart.last_change() != revision) open_->charts.push_back({.chart = chart.id});
  chart.definition_revision = revision;
  chart.definition_is_unsaved = true;
  SaveState(chart);
}

Chart& Source::AddChart(const Labels& labels, uint32_t part) {
  const ChartId id = state_.next_chart_id;
  GAPLESS_CHECK(Raw(id) < std::numeric_limits<uint32_t>::max());
  EditState().next_chart_id = ChartId{Raw(id) + 1};
  Chart& chart = catalog_.Add(id, labels, part);
  SaveDefinition(chart);
  return chart;
}

SeriesRef Source::AddSeries(const Labels& family, const Labels& dimension, Chart* preferred) {
  Chart* chart = preferred;
  if (chart == nullptr || !Catalog::HasRoom(*chart, dimension)) {
    const Family* existing = catalog_.FindFamily(family);
    chart = existing == nullptr ? &AddChart(family, 0) : existing->parts.back();
    if (!Catalog::HasRoom(*chart, dimension)) chart = &AddChart(family, chart->part + 1);
  }
  SaveDefinition(*chart);
  return catalog_.AddDimension(*chart, dimension);
}

void Source::Describe(Family& family, const Metadata& metadata) {
  if (family.metadata == metadata) return;
  family.metadata = metadata;
  for (Chart* chart : family.parts) SaveDefinition(*chart);
}

void Source::DropChart(Chart& chart, GapReason reason) {
  EndRevision();
  AddDropped(chart.extent, {reason, chart.last_change()});
  // A reader that waits for this store to fetch the chart must hear that it never will.
  if (const auto pending = chart.ledger().PendingAfter()) {
    AddDropped({*pending, chart.extent.before}, {reason, OpenRevision()});
  }
  // No answer will end the requests that are in flight for it.
  if (chart.binding) Replan();
  SetLedger(chart, {});
  head_.Clear(chart);
  active_series_.Remove(chart);
  for (const RecordKind kind : {RecordKind::kChartDefinition, RecordKind::kChartState}) {
    journal_.staging.Delete(Table::kState, StateKey{kind, id_, Raw(chart.id)}.Encode());
  }
  catalog_.Remove(chart);
}

void Source::Clear() {
  EndRevision();
  for (const RecordKind kind :
       {RecordKind::kChartDefinition, RecordKind::kChartState, RecordKind::kLog}) {
    journal_.staging.DeleteRange(StateKey::All(kind, id_));
  }
  journal_.staging.DeleteRange(BlockKey::All(id_));
  journal_.footprints.erase(name());
  ++clears_;
  catalog_ = {};
  head_ = {};
  active_series_ = {};
  log_ = {};
  extent_ = {};
  pending_charts_ = {};
  EditProgress() = {};
  EditState() = {.name = state_.name, .next_chart_id = state_.next_chart_id};
}

void Source::MarkChanged(Chart& chart, TimeRange range, Revision revision) {
  MarkWrite(chart.changed, range, revision, kMaxChangedSpans);
}

void Source::NoteWrite(Chart& chart, TimeRange range, Revision revision) {
  if (chart.revision <= journal_.RunStart(revision)) {
    const Time after = chart.extent.empty() ? range.after : chart.extent.before;
    if (after < range.before) MarkChanged(chart, {after, range.before}, revision);
  }
  if (chart.lulls) chart.lulls->NoteWrite(range, chart.extent.before);
  chart.extent = chart.extent.Hull(range);
  chart.revision = revision;
  extent_ = extent_.Hull(range);
  last_change_ = revision;
}

void Source::NoteLogged(TimeRange range, Revision revision) {
  ++log_.records;
  // A replica that loses its log fetches the samples again.
  if (state_.upstream) return;
  Footprint& footprint = journal_.footprints[name()];
  footprint.Note(range, revision);
  footprint.extent = extent_;
}

void Source::NoteLogSealed(Revision revision) {
  if (!state_.upstream) journal_.footprints[name()].sealed_revision = revision;
}

void Source::Touch(Chart& chart, TimeRange range) {
  if (range.empty()) return;
  const Revision revision = OpenRevision();
  if (chart.last_change() != revision) open_->charts.push_back({.chart = chart.id});
  const TimeRange late = range.Intersect({kAllTime.after, chart.extent.before});
  if (!late.empty()) MarkChanged(chart, late, revision);
  NoteWrite(chart, range, revision);
  open_earliest_ = std::min(open_earliest_, range.after);
  SaveState(chart);
}

void Source::SetLedger(Chart& chart, Ledger ledger) {
  if (pending_charts_.empty()) pending_millis_ = 0;
  const Millis pending = ledger.PendingLength();
  pending_millis_ += static_cast<double>((pending - chart.ledger().PendingLength()).count());
  if (pending > Millis(0)) {
    pending_charts_.insert(&chart);
  } else {
    pending_charts_.erase(&chart);
  }
  chart.set_ledger(std::move(ledger));
  SaveState(chart);
}

std::vector<Chart*> Source::PendingCharts() const {
  std::vector<Chart*> charts(pending_charts_.begin(), pending_charts_.end());
  std::ranges::sort(charts, {}, &Chart::id);
  return charts;
}

void Source::Restore(Chart& chart) {
  extent_ = extent_.Hull(chart.extent);
  if (!state_.upstream) journal_.footprints[name()].extent = extent_;
  last_change_ = std::max(last_change_, chart.last_change());
  if (const Millis pending = chart.ledger().PendingLength(); pending > Millis(0)) {
    pending_charts_.insert(&chart);
    pending_millis_ += static_cast<double>(pending.count());
  }
}

void Source::AddDropped(TimeRange range, Dropped dropped) {
  IntervalMap<Dropped>& all = EditState().dropped;
  all.Update(range, [&](std::optional<Dropped> old) {
    return std::optional(old ? Join(*old, dropped) : dropped);
  });
  all.Coarsen(
      kMaxDroppedSpans, [](const auto& a, const auto& b) { return a.range.Hull(b.range).length(); },
      Join);
}

void Source::AddDroppedAtSource(TimeRange range, GapReason reason) {
  AddDropped(range, {reason, OpenRevision()});
}

void Source::EndRevision() {
  if (!open_) return;
  Change change = *std::exchange(open_, std::nullopt);
  for (Change::Entry& entry : change.charts) entry.extent = catalog_.Find(entry.chart)->extent;
  Publish(std::move(change), open_earliest_);
}

Revision Source::BeginAppend() {
  EndRevision();
  MarkEdited();
  return journal_.Advance();
}

void Source::Publish(Change change, Time earliest) {
  last_change_ = change.revision;
  for (auto& [name, reader] : state_.readers) {
    if (earliest >= reader.needs_after) continue;
    reader.needs_after = earliest;
    EditState();
  }
  recent_writes_.emplace_back(change.revision, earliest);
  if (recent_writes_.size() > kMaxRecentWrites) {
    recent_since_ = recent_writes_.front().first;
    recent_writes_.pop_front();
  }

  std::erase_if(feeds_, [](const auto& feed) { return feed.expired(); });
  if (feeds_.empty()) return;
  const auto shared = std::make_shared<const Change>(std::move(change));
  for (const auto& weak : feeds_) {
    if (const auto feed = weak.lock()) feed->Push(shared);
  }
}

std::shared_ptr<Feed> Source::Follow() {
  std::erase_if(feeds_, [](const auto& feed) { return feed.expired(); });
  auto feed = std::make_shared<Feed>();
  feeds_.push_back(feed);
  return feed;
}

void Source::NoteReader(std::string_view name, Revision complete_revision, Time complete_until,
                        double completion) {
  const auto it = state_.readers.find(name);
  if (it == state_.readers.end()) return;
  Reader& reader = it->second;
  Time needs_after = complete_until;
  for (auto write = recent_writes_.rbegin();
       write != recent_writes_.rend() && write->first > complete_revision; ++write) {
    needs_after = std::min(needs_after, write->second);
  }
  if (complete_revision < recent_since_) needs_after = std::min(needs_after, reader.needs_after);

  const bool worth_saving = needs_after < reader.needs_after ||
                            (completion == 1) != (reader.completion == 1) ||
                            needs_after.time_since_epoch() / kReaderSaveStep !=
                                reader.needs_after.time_since_epoch() / kReaderSaveStep;
  reader = {needs_after, complete_revision, completion, /*is_presumed=*/false, reader.evicted};
  if (worth_saving) EditState();
}

void Source::Save() {
  EndRevision();
  const auto put = [&](RecordKind kind, uint64_t number, std::string value) {
    journal_.staging.Put(Table::kState, StateKey{kind, id_, number}.Encode(), std::move(value));
  };
  for (const ChartId id : std::exchange(unsaved_charts_, {})) {
    Chart* chart = catalog_.Find(id);
    if (chart == nullptr) continue;
    if (std::exchange(chart->definition_is_unsaved, false)) {
      put(RecordKind::kChartDefinition, Raw(id), EncodeDefinition(*chart));
    }
    chart->state_is_unsaved = false;
    put(RecordKind::kChartState, Raw(id), EncodeChartState(*chart));
  }
  if (std::exchange(state_is_unsaved_, false)) put(RecordKind::kSource, 0, EncodeSource(state_));
  if (std::exchange(progress_is_unsaved_, false)) {
    put(RecordKind::kProgress, 0, EncodeProgress(progress_));
  }
  is_edited_ = false;
}

}  // namespace gapless
