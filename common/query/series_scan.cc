#include "common/query/series_scan.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless::query {
namespace {

// Of one series, so that constant values, which take no room until they are decoded, come in
// pieces of bounded size too.
constexpr size_t kPieceSamples = 2 * codec::kMaxBlockRows;
constexpr size_t kSetNodeBytes = 64;

}  // namespace

absl::StatusOr<SeriesScan> SeriesScan::Start(store::Store& store, const Query& query,
                                             const ReadAccount& account, NameStyle style) {
  SeriesScan scan(store, query.range, account, style);
  for (store::PartCursor cursor(query.PartsWithSamples()); !cursor.is_at_end();) {
    GAPLESS_ASSIGN_OR_RETURN(PartNameList parts,
                             ChooseParts(store, query, cursor, kScanBytesPerTurn / 4));
    for (auto& names : parts) GAPLESS_RETURN_IF_ERROR(scan.Add(std::move(names)));
    GAPLESS_RETURN_IF_ERROR(scan.charge_.RaiseTo(scan.label_bytes_));
  }
  std::ranges::sort(scan.series_, {}, &Series::labels);
  std::vector<SliceReader::Wanted> wanted;
  wanted.reserve(scan.series_.size());
  for (const Series& series : scan.series_) {
    wanted.push_back({series.names, MaskOf(series.dimension)});
  }
  scan.reader_ = scan.NewReader(std::move(wanted));
  return scan;
}

SliceReader SeriesScan::NewReader(std::vector<SliceReader::Wanted> wanted) const {
  return {*store_, std::move(wanted), {.range = range_, .samples_per_series = kPieceSamples}};
}

absl::Status SeriesScan::Add(std::shared_ptr<const PartNames> part) {
  const PartNames* names = parts_.emplace_back(std::move(part)).get();
  label_bytes_ += sizeof(part) + sizeof(SliceReader::Wanted) + names->bytes();
  for (size_t i = 0; i < names->dimensions.size(); ++i) {
    if ((names->chosen & MaskOf(i)) == 0) continue;
    const auto dimension = static_cast<DimensionId>(i);
    std::vector<Label> labels = names->LabelsOf(dimension);
    labels.shrink_to_fit();
    if (style_ == NameStyle::kLegacy) MakeLegacy(labels);
    label_bytes_ += sizeof(Series) + sizeof(SliceReader::Wanted) + labels.size() * sizeof(Label);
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

absl::StatusOr<size_t> SeriesScan::BoundSeriesLength() const {
  std::vector<SliceReader::Wanted> wanted;
  for (const auto& names : parts_) wanted.push_back({names.get(), names->chosen});
  SliceReader reader = NewReader(std::move(wanted));
  size_t longest = 0;
  size_t part = 0;
  size_t rows = 0;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto next, reader.Next());
    if (!next) return longest;
    if (std::exchange(part, next->index) != next->index) rows = 0;
    for (const codec::Block& block : next->samples.blocks) rows += block.header.rows;
    size_t head_rows = 0;
    for (const auto& [dimension, buffer] : next->samples.head.series) {
      head_rows = std::max(head_rows, buffer.Decode().points.size());
    }
    rows += head_rows;
    longest = std::max(longest, rows);
  }
}

absl::StatusOr<std::optional<SeriesScan::Piece>> SeriesScan::Next() {
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto next, reader_.Next());
    if (!next) return std::nullopt;
    const Series& series = series_[next->index];
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, next->samples.Decode(MaskOf(series.dimension)));
    if (columns.empty()) continue;
    const bool starts_series = std::exchange(last_given_, next->index) != next->index;
    return Piece{series.labels, starts_series, std::move(columns.front().points)};
  }
}

}  // namespace gapless::query
