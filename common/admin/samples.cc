#include "common/admin/samples.h"

#include <algorithm>
#include <vector>

#include "common/admin/fields.h"
#include "common/admin/sample_values.h"

namespace gapless::admin {
namespace {

constexpr size_t kUsualPageSamples = 10000;
constexpr size_t kMaxPageSamples = 50000;
// A sample and its time, as protobuf's objects.
constexpr size_t kPageBytesPerSample = 128;
// A bucket of one byte becomes ten in the message, and a hundred as protobuf's objects.
constexpr size_t kMaxPagePayloadBytes = size_t{64} * 1024;
constexpr size_t kPageBytesPerPayloadByte = 100;

// The end of the last whole row among the first `count` samples, if there is one. `columns` has
// more.
std::optional<Time> EndOfRows(const Columns& columns, size_t count) {
  std::vector<Time> times;
  for (const Column& column : columns) {
    for (const Point point : column.points) times.push_back(point.time);
  }
  const auto first_left_out = times.begin() + static_cast<ptrdiff_t>(count);
  std::ranges::nth_element(times, first_left_out);
  if (*first_left_out == RangeOf(columns).first()) return std::nullopt;
  return *first_left_out - Millis(1);
}

// Fills one page, with one entry for each series.
class QueryPage {
 public:
  explicit QueryPage(v1::QueryResponse& response) : response_(response) {}

  size_t samples() const { return samples_; }
  size_t label_bytes() const { return label_bytes_; }

  // How many of the samples fit, as far as their payloads go.
  size_t RoomForPayloads(const Columns& columns) const {
    const Column& column = columns.front();
    if (column.payloads.empty()) return SIZE_MAX;
    size_t bytes = payload_bytes_;
    const auto end = std::ranges::find_if(column.points, [&](Point point) {
      return (bytes += column.payloads.Find(point.bits).size()) > kMaxPagePayloadBytes;
    });
    return end - column.points.begin();
  }

  void Add(const query::PartNames& names, const Columns& columns) {
    if (names.child != child_ || names.id != chart_) series_ = {};
    child_ = names.child;
    chart_ = names.id;
    for (const auto& [dimension, points, payloads] : columns) {
      v1::QueryResponse::Series& series = SeriesOf(names, dimension);
      for (const Point point : points) {
        v1::QueryResponse::Sample& sample = *series.add_samples();
        PutTime(point.time, *sample.mutable_time());
        PutValue(point.bits, payloads, sample);
      }
      payload_bytes_ += PayloadBytesOf(points, payloads);
      samples_ += points.size();
    }
  }

 private:
  v1::QueryResponse::Series& SeriesOf(const query::PartNames& names, DimensionId dimension) {
    v1::QueryResponse::Series*& series = series_.at(dimension);
    if (series != nullptr) return *series;
    series = response_.add_series();
    for (const Label label : names.LabelsOf(dimension)) {
      (*series->mutable_labels())[std::string(label.name)] = label.value;
    }
    label_bytes_ += series->ByteSizeLong();
    return *series;
  }

  v1::QueryResponse& response_;
  std::string child_;
  PartId chart_{};
  std::array<v1::QueryResponse::Series*, kMaxDimensions> series_{};
  size_t samples_ = 0;
  size_t label_bytes_ = 0;
  size_t payload_bytes_ = 0;
};

}  // namespace

absl::Status QuerySamples(store::Store& store, query::ReadMemory& memory,
                          const v1::QueryRequest& request, v1::QueryResponse& response) {
  const size_t page_size = PageSize(request.page_size(), kUsualPageSamples, kMaxPageSamples);
  const query::ReadAccount account(memory);
  query::Charge working(account);
  query::Charge regexes(account);
  query::Charge of_payloads(account);
  GAPLESS_RETURN_IF_ERROR(working.RaiseTo(query::Scan::kWorkingBytes + kMaxPageBytes +
                                          page_size * kPageBytesPerSample));
  query::Query query{.child = request.child()};
  GAPLESS_RETURN_IF_ERROR(
      query.SetSelectors(std::vector(request.match().begin(), request.match().end()), regexes));
  GAPLESS_ASSIGN_OR_RETURN(query.range, GetRange(request));
  GAPLESS_ASSIGN_OR_RETURN(query::ScanPosition from, FromPageToken(request.page_token()));
  GAPLESS_RETURN_IF_ERROR(CheckChild(store, query.child));
  query::Scan scan(store, std::move(query), std::move(from));
  QueryPage page(response);
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows) return absl::OkStatus();
    const auto& [names, columns] = *rows;
    if (names->kind != ValueKind::kFloat) {
      GAPLESS_RETURN_IF_ERROR(of_payloads.RaiseTo(kMaxPagePayloadBytes * kPageBytesPerPayloadByte));
    }
    const bool has_room = page.label_bytes() < kMaxPageBytes / 2 && page.samples() < page_size;
    const size_t room =
        has_room ? std::min(page_size - page.samples(), page.RoomForPayloads(columns)) : 0;
    if (CountSamples(columns) <= room) {
      page.Add(*names, columns);
      continue;
    }
    // A page ends between rows, and has at least one.
    const TimeRange range = RangeOf(columns);
    const Time cut =
        EndOfRows(columns, room).value_or(page.samples() == 0 ? range.first() : range.after);
    page.Add(*names, Slice(columns, {range.after, cut}));
    response.set_next_page_token(ToPageToken({names->child, names->id, cut}));
    return absl::OkStatus();
  }
}

}  // namespace gapless::admin
