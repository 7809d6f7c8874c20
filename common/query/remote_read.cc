#include "common/query/remote_read.h"

#include <algorithm>
#include <list>
#include <memory>
#include <vector>

#include "common/base/status.h"
#include "common/http/snappy_body.h"
#include "common/query/chunk_frames.h"
#include "common/query/remote_series.h"
#include "common/query/series_scan.h"
#include "common/query/snappy_rope.h"
#include "prometheus/remote.pb.h"

namespace gapless::query {
namespace {

// A snappy block's length has 32 bits, and a sample takes up to 18 bytes.
constexpr size_t kMaxUnstreamedSamples = 200'000'000;
// A matcher of two bytes becomes an object of eighty.
constexpr size_t kParsedBytesPerByte = 40;
// Bounds the protobuf objects that exist at once.
constexpr size_t kSamplesPerPart = 1024;

absl::StatusOr<prompb::ReadRequest> ParseRequest(std::string_view body, Charge& charge) {
  GAPLESS_ASSIGN_OR_RETURN(const size_t size, http::UnpackedSize(body, kMaxReadRequestBytes));
  GAPLESS_RETURN_IF_ERROR(charge.RaiseTo(size * kParsedBytesPerByte));
  GAPLESS_ASSIGN_OR_RETURN(const std::string bytes, http::Unpack(body, kMaxReadRequestBytes));
  prompb::ReadRequest request;
  if (!request.ParseFromString(bytes)) {
    return absl::InvalidArgumentError("the body is not a ReadRequest");
  }
  if (request.queries_size() > static_cast<int>(kMaxReadQueries)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxReadQueries, " queries"));
  }
  return request;
}

absl::StatusOr<Query> ToQuery(const prompb::Query& sent, const ReadOptions& options,
                              Charge& charge) {
  std::vector<Matcher> matchers;
  for (const prompb::LabelMatcher& matcher : sent.matchers()) {
    if (matcher.type() > Raw(MatchOperator::kNotRegex)) {
      return absl::InvalidArgumentError(
          absl::StrCat("matcher type ", matcher.type(), " is unknown"));
    }
    matchers.push_back(
        {matcher.name(), static_cast<MatchOperator>(matcher.type()), matcher.value()});
  }
  Selector selector;
  GAPLESS_RETURN_IF_ERROR(CompileCharged(charge, [&](size_t regex_bytes) -> absl::Status {
    GAPLESS_ASSIGN_OR_RETURN(selector, Selector::From(matchers, regex_bytes, options.name_style));
    return absl::OkStatus();
  }));
  if (!options.own_label.name.empty() && !selector.Requires(options.own_label.name)) {
    selector.Exclude(options.own_label);
  }
  const Time first = std::max(FromUnixMillis(sent.start_timestamp_ms()), kAllTime.first());
  return Query{
      .child = options.only_child,
      .selectors = {std::move(selector)},
      .range =
          TimeRange::Closed(first, FromUnixMillis(sent.end_timestamp_ms())).Intersect(kAllTime)};
}

// Writes `part` with the points, and leaves it empty. A series can be written in parts, since
// protobuf joins repeated fields.
void AppendSamples(const SeriesScan::Piece& piece, prompb::TimeSeries& part, SnappyRope& series) {
  for (std::span points(piece.points); !points.empty();) {
    const size_t count = piece.payloads.empty() ? std::min(points.size(), kSamplesPerPart) : 1;
    PutPoints(piece.kind, points.first(count), piece.payloads, part);
    series.Append(part.SerializeAsString());
    part.Clear();
    points = points.subspan(count);
  }
}

// One request, from the choice of its series to the last byte of its answer.
class RemoteRead {
 public:
  RemoteRead(const ReadAccount& account, size_t max_samples)
      : account_(account), working_(account), answer_(account), max_samples_(max_samples) {}

  absl::Status Start(store::Store& store, const prompb::ReadRequest& request,
                     const ReadOptions& options) {
    GAPLESS_RETURN_IF_ERROR(working_.RaiseTo(SeriesScan::kWorkingBytes));
    for (const prompb::Query& sent : request.queries()) {
      Charge regexes(account_);
      GAPLESS_ASSIGN_OR_RETURN(const Query query, ToQuery(sent, options, regexes));
      GAPLESS_ASSIGN_OR_RETURN(SeriesScan scan,
                               SeriesScan::Start(store, query, account_, options.name_style));
      GAPLESS_RETURN_IF_ERROR(working_.RaiseTo(scan.working_bytes()));
      scans_.push_back(std::move(scan));
    }
    return absl::OkStatus();
  }

  // Prometheus leaves the stream for `a` unread until the one for `b` has begun, as in `a / b`.
  // Streams that had to wait for memory could therefore wait for each other, so one is given all
  // that it can need beforehand. The spare memory is also less than the 50 MB past which
  // Prometheus refuses a frame.
  absl::StatusOr<bool> ReserveForStream() {
    size_t longest = 0;
    for (const SeriesScan& scan : scans_) {
      GAPLESS_ASSIGN_OR_RETURN(const size_t length, scan.BoundSeriesWeight());
      longest = std::max(longest, length);
    }
    return answer_.RaiseFromSpareTo(ChunkFrames::BytesFor(longest));
  }

  absl::Status Stream(const ReadAnswer::Sink& sink) {
    for (int index = 0; !scans_.empty(); ++index) {
      scans_.front().LeaveOutExemplars();  // No chunk can hold them.
      ChunkFrames frames(index, answer_, sink);
      GAPLESS_RETURN_IF_ERROR(
          ReadQuery([&](const SeriesScan::Piece& piece) { return frames.Take(piece); }));
      GAPLESS_RETURN_IF_ERROR(frames.Finish());
    }
    return absl::OkStatus();
  }

  absl::Status BuildSamples() {
    if (max_samples_ == 0 || max_samples_ > kMaxUnstreamedSamples) {
      max_samples_ = kMaxUnstreamedSamples;
    }
    SnappyRope response;
    while (!scans_.empty()) GAPLESS_RETURN_IF_ERROR(AppendResult(response));
    samples_block_ = std::move(response).Finish();
    return absl::OkStatus();
  }

  absl::Status WriteSamples(const ReadAnswer::Sink& sink) const {
    for (const std::string& piece : samples_block_) GAPLESS_RETURN_IF_ERROR(sink(piece));
    return absl::OkStatus();
  }

 private:
  // Reads the first of the queries that are left. `take` returns a status for each piece.
  template <typename Take>
  absl::Status ReadQuery(Take take) {
    while (true) {
      GAPLESS_ASSIGN_OR_RETURN(const auto piece, scans_.front().Next());
      if (!piece) break;
      samples_ += WeightOf(piece->points.size(), PayloadBytesOf(piece->points, piece->payloads));
      if (max_samples_ != 0 && samples_ > max_samples_) {
        return absl::InvalidArgumentError(absl::StrCat(
            "the answer is past the limit of ", max_samples_, " samples",
            max_samples_ == kMaxUnstreamedSamples ? "" : ", which --max-read-samples sets"));
      }
      GAPLESS_RETURN_IF_ERROR(take(*piece));
    }
    scans_.pop_front();
    return absl::OkStatus();
  }

  absl::Status AppendResult(SnappyRope& response) {
    SnappyRope result;
    std::optional<SnappyRope> series;
    const auto end_series = [&] {
      if (series) {
        result.AppendField(prompb::QueryResult::kTimeseriesFieldNumber, *std::move(series));
      }
    };
    prompb::TimeSeries part;
    GAPLESS_RETURN_IF_ERROR(ReadQuery([&](const SeriesScan::Piece& piece) {
      if (piece.starts_series) {
        end_series();
        series = SnappyRope();
        for (const Label label : piece.labels) PutLabel(label, part);
      }
      AppendSamples(piece, part, *series);
      return answer_.RaiseTo(response.memory_bytes() + result.memory_bytes() +
                             series->memory_bytes());
    }));
    end_series();
    response.AppendField(prompb::ReadResponse::kResultsFieldNumber, std::move(result));
    return absl::OkStatus();
  }

  const ReadAccount account_;
  Charge working_;
  Charge answer_;
  size_t max_samples_;
  size_t samples_ = 0;  // Of all of the queries.
  std::list<SeriesScan> scans_;
  std::list<std::string> samples_block_;
};

}  // namespace

absl::StatusOr<ReadAnswer> AnswerRemoteRead(store::Store& store, const ReadAccount& account,
                                            std::string_view body, const ReadOptions& options) {
  Charge parsed(account);
  GAPLESS_ASSIGN_OR_RETURN(const prompb::ReadRequest request, ParseRequest(body, parsed));
  const auto& types = request.accepted_response_types();
  const auto first = std::ranges::find_if(types, prompb::ReadRequest::ResponseType_IsValid);
  if (first == types.end() && !types.empty()) {
    return absl::InvalidArgumentError("none of the accepted response types is known");
  }
  const auto read = std::make_shared<RemoteRead>(account, options.max_samples);
  GAPLESS_RETURN_IF_ERROR(read->Start(store, request, options));

  if (first != types.end() && *first == prompb::ReadRequest::STREAMED_XOR_CHUNKS) {
    bool is_reserved = false;
    const bool takes_samples = std::ranges::count(types, prompb::ReadRequest::SAMPLES) > 0;
    if (takes_samples) {
      GAPLESS_ASSIGN_OR_RETURN(is_reserved, read->ReserveForStream());
    }
    if (is_reserved || !takes_samples) {
      return ReadAnswer{.is_streamed = true,
                        .holds_only_spare_memory = is_reserved,
                        .write = std::bind_front(&RemoteRead::Stream, read)};
    }
  }
  GAPLESS_RETURN_IF_ERROR(read->BuildSamples());
  return ReadAnswer{.write = std::bind_front(&RemoteRead::WriteSamples, read)};
}

}  // namespace gapless::query
