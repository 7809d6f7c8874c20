#include "common/query/series_scan.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

// Of one series, so that constant values, which take no room until they are decoded, come in
// pieces of bounded size too.
constexpr size_t kPieceSamples = 2 * kMaxBlockRows;
constexpr size_t kSetNodeBytes = 64;

}  // namespace

absl::StatusOr<SeriesScan> SeriesScan::Start(Store& store, const Query& query,
                                             const ReadAccount& account, NameStyle style) {
  SeriesScan scan(store, query.range, account, style);
  for (std::optional<ScanPosition> from = ScanPosition{}; from;) {
    GAPLESS_ASSIGN_OR_RETURN(from, scan.Choose(query, *from));
    GAPLESS_RETURN_IF_ERROR(scan.charge_.RaiseTo(scan.label_bytes_));
  }
  std::ranges::sort(scan.series_, {}, &Series::labels);
  return scan;
}

absl::StatusOr<std::optional<ScanPosition>> SeriesScan::Choose(const Query& query,
                                                               const ScanPosition& from) {
  GAPLESS_ASSIGN_OR_RETURN(const WriteTxn transaction, store_->Begin());
  const ChildStores& children = transaction.children();
  size_t looked_at = 0;
  const size_t last_byte = label_bytes_ + kScanBytesPerTurn;
  for (auto entry = children.lower_bound(from.child); entry != children.end(); ++entry) {
    const auto& [child, child_store] = *entry;
    if (!query.MatchesChild(child)) continue;
    const Catalog::Parts& charts = child_store->catalog().parts();
    const PartId first = child == from.child ? from.part : PartId{};
    for (auto it = charts.lower_bound(first); it != charts.end(); ++it) {
      if (looked_at >= kSeriesPerTurn || label_bytes_ >= last_byte) {
        return ScanPosition{child, it->first};
      }
      const Part& part = *it->second;
      looked_at += part.dimensions.size();
      if (!HeldRange(part).Overlaps(range_)) continue;
      GAPLESS_RETURN_IF_ERROR(Add(*child_store, part, query.Choose(child, part)));
    }
  }
  return std::nullopt;
}

absl::Status SeriesScan::Add(const ChildStore& child, const Part& part, DimensionMask chosen) {
  if (chosen == 0) return absl::OkStatus();
  const auto names = CopyNames(child, part, chosen);
  charts_.push_back({names});
  label_bytes_ += sizeof(Series) + sizeof(PartNames) + names->child.size() +
                  names->labels.packed().size() + names->dimensions.size() * sizeof(Labels);
  for (size_t i = 0; i < part.dimensions.size(); ++i) {
    if ((chosen & MaskOf(i)) == 0) continue;
    const auto dimension = static_cast<DimensionId>(i);
    std::vector<Label> labels = names->LabelsOf(dimension);
    labels.shrink_to_fit();
    if (style_ == NameStyle::kLegacy) MakeLegacy(labels);
    label_bytes_ +=
        sizeof(Series) + labels.size() * sizeof(Label) + names->dimensions[i].packed().size();
    series_.push_back({names, dimension, std::move(labels)});
  }
  if (series_.size() <= kMaxSortedSeries) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the query chooses more than the limit of ", kMaxSortedSeries, " series"));
}

void SeriesScan::MakeLegacy(std::vector<Label>& labels) {
  for (Label& label : labels) {
    if (label.name == kNameLabel && !IsPlainName(label.value, NameKind::kMetric)) {
      label.value = Keep(LegacyName(label.value, NameKind::kMetric));
    } else if (!IsPlainName(label.name, NameKind::kLabel)) {
      label.name = Keep(FreeExportedName(LegacyName(label.name, NameKind::kLabel), labels));
    }
  }
  std::ranges::sort(labels, {}, &Label::name);
}

std::string_view SeriesScan::Keep(std::string name) {
  const auto [kept, is_new] = legacy_names_.insert(std::move(name));
  if (is_new) label_bytes_ += kSetNodeBytes + kept->size();
  return *kept;
}

absl::Status SeriesScan::Fetch(std::span<const Series> list, Cursor& cursor) const {
  GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store_->Begin());
  for (size_t bytes = 0; bytes < kScanBytesPerTurn && cursor.next < list.size();) {
    const PartNames& names = *list[cursor.next].names;
    ChildStore* child = transaction.Find(names.child);
    Part* part = child == nullptr ? nullptr : child->catalog().Find(names.id);
    TimeRange rest = part == nullptr ? TimeRange() : range_.Intersect(HeldRange(*part));
    rest.after = std::max(rest.after, cursor.after);
    if (!rest.empty()) {
      const size_t samples = std::min(kMaxBlockSamples, kPieceSamples * part->dimensions.size());
      auto slice = ReadPart(*child, *part, rest, rest.before, {.samples = samples});
      if (!slice.ok()) {
        transaction.NoteReadFailure(slice.status());
        return slice.status();
      }
      cursor.after = rest.after = slice->covered.before;
      bytes += slice->bytes();
      cursor.fetched.push_back({cursor.next, *std::move(slice)});
    }
    if (!rest.empty()) continue;
    ++cursor.next;
    cursor.after = {};
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<SeriesScan::Fetched>> SeriesScan::Advance(std::span<const Series> list,
                                                                       Cursor& cursor) const {
  while (cursor.fetched.empty()) {
    if (cursor.next == list.size()) return std::nullopt;
    GAPLESS_RETURN_IF_ERROR(Fetch(list, cursor));
  }
  Fetched next = std::move(cursor.fetched.front());
  cursor.fetched.pop_front();
  return next;
}

absl::StatusOr<size_t> SeriesScan::BoundSeriesLength() const {
  Cursor cursor;
  size_t longest = 0;
  size_t chart = 0;
  size_t rows = 0;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto next, Advance(charts_, cursor));
    if (!next) return longest;
    if (std::exchange(chart, next->index) != next->index) rows = 0;
    for (const Block& block : next->slice.blocks) rows += block.header.rows;
    size_t head_rows = 0;
    for (const auto& [dimension, buffer] : next->slice.head) {
      if ((charts_[chart].names->chosen & MaskOf(dimension)) == 0) continue;
      head_rows = std::max(head_rows, buffer.Decode().size());
    }
    rows += head_rows;
    longest = std::max(longest, rows);
  }
}

absl::StatusOr<std::optional<SeriesScan::Piece>> SeriesScan::Next() {
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto next, Advance(series_, cursor_));
    if (!next) return std::nullopt;
    const Series& series = series_[next->index];
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, next->slice.Decode(MaskOf(series.dimension)));
    if (columns.empty()) continue;
    const bool starts_series = std::exchange(last_given_, next->index) != next->index;
    return Piece{series.labels, starts_series, std::move(columns.front().points)};
  }
}

}  // namespace gapless
