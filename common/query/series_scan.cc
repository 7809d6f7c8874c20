#include "common/query/series_scan.h"

#include <algorithm>
#include <bitset>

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
  scan.OpenStreams();
  return scan;
}

void SeriesScan::OpenStreams() {
  std::array<std::vector<SliceReader::Wanted>, 3> wanted;
  std::bitset<3> kinds;  // That the rank has.
  for (size_t i = 0, rank = 0; i < series_.size(); ++i) {
    Series& series = series_[i];
    const size_t kind = Raw(series.names->kind);
    // Legacy names may give two series of one kind the same labels.
    if (i > 0 && (kinds[kind] || series.labels != series_[i - 1].labels)) {
      ++rank;
      kinds.reset();
    }
    kinds.set(kind);
    series.rank = rank;
    streams_.at(kind).indexes.push_back(i);
    wanted.at(kind).push_back({series.names, MaskOf(series.dimension)});
  }
  for (size_t kind = 0; kind < wanted.size(); ++kind) {
    if (!wanted[kind].empty()) streams_[kind].reader = NewReader(std::move(wanted[kind]));
  }
}

size_t SeriesScan::working_bytes() const {
  constexpr size_t kPayloadStreamBytes =
      kWorkingBytes + 2 * codec::kMaxBlockSamples * sizeof(Point);
  size_t bytes = kWorkingBytes;
  for (const Stream& stream : std::span(streams_).subspan(1)) {
    if (stream.reader) bytes += kPayloadStreamBytes;
  }
  return bytes;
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

absl::StatusOr<size_t> SeriesScan::BoundSeriesWeight() const {
  std::vector<SliceReader::Wanted> wanted;
  for (const auto& names : parts_) {
    if (names->kind != ValueKind::kExemplar) wanted.push_back({names.get(), names->chosen});
  }
  SliceReader reader = NewReader(wanted);
  std::array<size_t, 2> heaviest{};  // By kind.
  size_t part = 0;
  size_t weight = 0;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto next, reader.Next());
    // Each histogram may end a chunk of floats, too.
    if (!next) return heaviest[0] + 2 * heaviest[1];
    if (std::exchange(part, next->index) != next->index) weight = 0;
    for (const codec::Block& block : next->samples.blocks) {
      weight += WeightOf(block.header.rows, 2 * block.header.payload_bytes);
    }
    const store::HeadCopy& head = next->samples.head;
    size_t head_rows = 0;
    for (const auto& [dimension, buffer] : head.series) {
      head_rows = std::max(head_rows, buffer.Decode().size());
    }
    weight += WeightOf(head_rows, head.payloads ? 2 * head.payloads->payload_bytes() : 0);
    size_t& of_kind = heaviest.at(Raw(wanted[part].names->kind));
    of_kind = std::max(of_kind, weight);
  }
}

absl::Status SeriesScan::Fill(Stream& stream) {
  while (stream.column.points.empty() && stream.reader) {
    GAPLESS_ASSIGN_OR_RETURN(const auto next, stream.reader->Next());
    if (!next) {
      stream.reader.reset();
      break;
    }
    stream.series = &series_[stream.indexes[next->index]];
    GAPLESS_ASSIGN_OR_RETURN(Columns columns,
                             next->samples.Decode(MaskOf(stream.series->dimension)));
    if (!columns.empty()) stream.column = std::move(columns.front());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<SeriesScan::Piece>> SeriesScan::Next() {
  using Place = std::pair<size_t, Time>;
  constexpr Place kEnd{SIZE_MAX, Time::max()};
  const auto place_of = [&](const Stream& stream) -> Place {
    if (stream.column.points.empty()) return kEnd;
    const bool is_last = stream.series->names->kind == ValueKind::kExemplar;
    return {stream.series->rank, is_last ? Time::max() : stream.column.points.front().time};
  };
  Stream& floats = streams_[Raw(ValueKind::kFloat)];
  Stream& histograms = streams_[Raw(ValueKind::kHistogram)];
  while (true) {
    for (Stream& stream : streams_) GAPLESS_RETURN_IF_ERROR(Fill(stream));
    if (place_of(floats) == kEnd || place_of(floats) != place_of(histograms)) break;
    // A series has one value at a time. Where it changes its kind, one of the two is a stale
    // marker.
    const bool has_ended = histograms.column.points.front().bits == kStaleMarkerBits;
    std::vector<Point>& loser = (has_ended ? histograms : floats).column.points;
    loser.erase(loser.begin());
  }
  Stream& first = *std::ranges::min_element(streams_, {}, place_of);
  if (place_of(first) == kEnd) return std::nullopt;
  const Series& series = *first.series;
  Piece piece{series.labels,
              std::exchange(last_rank_, series.rank) != series.rank,
              series.names->kind,
              {},
              first.column.payloads};
  const Place other = place_of(&first == &floats ? histograms : floats);
  std::vector<Point>& points = first.column.points;
  if (other.first != series.rank) {
    piece.points = std::exchange(points, {});
    return piece;
  }
  const auto end = std::ranges::lower_bound(points, other.second, {}, &Point::time);
  piece.points.assign(points.begin(), end);
  points.erase(points.begin(), end);
  return piece;
}

}  // namespace gapless::query
