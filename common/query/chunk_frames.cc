#include "common/query/chunk_frames.h"

#include <algorithm>
#include <boost/crc.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "common/base/status.h"
#include "common/query/field_header.h"
#include "common/query/histogram_chunk.h"
#include "common/query/remote_series.h"
#include "common/query/xor_chunk.h"
#include "prometheus/remote.pb.h"

namespace gapless::query {
namespace {

constexpr size_t kWriteBytes = size_t{64} * 1024;
// At worst a time takes 68 bits and a value 77, and each chunk has a header.
constexpr size_t kMaxBytesPerSample = 19;

using Crc32c = boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true>;

}  // namespace

size_t ChunkFrames::BytesFor(size_t weight) {
  return std::min(weight, SIZE_MAX / kMaxBytesPerSample / 2) * kMaxBytesPerSample +
         2 * kMaxLabelBytes;
}

absl::Status ChunkFrames::Take(const SeriesScan::Piece& piece) {
  prompb::ChunkedSeries part;
  if (piece.starts_series) {
    GAPLESS_RETURN_IF_ERROR(EndSeries());
    for (const Label label : piece.labels) PutLabel(label, part);
  }
  for (std::span rest(piece.points); !rest.empty();) {
    const bool is_float = piece.kind == ValueKind::kFloat;
    const auto points = rest.first(is_float ? std::min(rest.size(), kXorChunkSamples) : 1);
    rest = rest.subspan(points.size());
    prompb::Chunk& chunk = *part.add_chunks();
    chunk.set_min_time_ms(ToUnixMillis(points.front().time));
    chunk.set_max_time_ms(ToUnixMillis(points.back().time));
    if (is_float) {
      chunk.set_type(prompb::Chunk::XOR);
      chunk.set_data(EncodeXorChunk(points));
    } else {
      const Histogram histogram = HistogramIn(piece.payloads.Find(points[0].bits));
      chunk.set_type(histogram.is_float ? prompb::Chunk::FLOAT_HISTOGRAM
                                        : prompb::Chunk::HISTOGRAM);
      chunk.set_data(EncodeHistogramChunk(points[0].time, histogram));
    }
  }
  series_bytes_ += series_.emplace_back(part.SerializeAsString()).size();
  return charge_.RaiseTo(series_bytes_);
}

absl::Status ChunkFrames::Finish() {
  GAPLESS_RETURN_IF_ERROR(EndSeries());
  return sink_(output_);
}

absl::Status ChunkFrames::EndSeries() {
  if (series_.empty()) return absl::OkStatus();
  std::vector<std::string> message = std::exchange(series_, {});
  message.insert(message.begin(),
                 FieldHeader(prompb::ChunkedReadResponse::kChunkedSeriesFieldNumber,
                             std::exchange(series_bytes_, 0)));
  prompb::ChunkedReadResponse rest;
  rest.set_query_index(query_index_);
  message.push_back(rest.SerializeAsString());

  size_t size = 0;
  Crc32c crc;
  for (const std::string& part : message) {
    size += part.size();
    crc.process_bytes(part.data(), part.size());
  }
  protozero::add_varint_to_buffer(&output_, size);
  for (const int shift : {24, 16, 8, 0}) output_ += static_cast<char>(crc.checksum() >> shift);
  for (const std::string& part : message) GAPLESS_RETURN_IF_ERROR(Write(part));
  return absl::OkStatus();
}

absl::Status ChunkFrames::Write(std::string_view bytes) {
  output_ += bytes;
  return output_.size() < kWriteBytes ? absl::OkStatus() : sink_(std::exchange(output_, {}));
}

}  // namespace gapless::query
