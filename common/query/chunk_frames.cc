#include "common/query/chunk_frames.h"

#include <algorithm>
#include <array>

#include "common/base/status.h"
#include "common/codec/varint.h"
#include "common/query/field_header.h"
#include "common/query/xor_chunk.h"
#include "prometheus/remote.pb.h"

namespace gapless {
namespace {

constexpr size_t kWriteBytes = size_t{64} * 1024;
// At worst a time takes 68 bits and a value 77, and each chunk has a header.
constexpr size_t kMaxBytesPerSample = 19;

// Goes on from `crc`, which is that of the bytes before.
uint32_t Crc32c(uint32_t crc, std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = (table[i] >> 1) ^ (0x82f63b78 * (table[i] & 1));
    }
    return table;
  }();
  crc = ~crc;
  for (const char byte : bytes)
    crc = (crc >> 8) ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return ~crc;
}

}  // namespace

size_t ChunkFrames::BytesFor(size_t samples) {
  return std::min(samples, SIZE_MAX / kMaxBytesPerSample / 2) * kMaxBytesPerSample +
         2 * kMaxLabelBytes;
}

absl::Status ChunkFrames::Take(const SeriesScan::Piece& piece) {
  prompb::ChunkedSeries part;
  if (piece.starts_series) {
    GAPLESS_RETURN_IF_ERROR(EndSeries());
    PutLabels(piece.labels, part);
  }
  for (std::span rest(piece.points); !rest.empty();) {
    const auto points = rest.first(std::min(rest.size(), kXorChunkSamples));
    rest = rest.subspan(points.size());
    prompb::Chunk& chunk = *part.add_chunks();
    chunk.set_min_time_ms(ToUnixMillis(points.front().time));
    chunk.set_max_time_ms(ToUnixMillis(points.back().time));
    chunk.set_type(prompb::Chunk::XOR);
    chunk.set_data(EncodeXorChunk(points));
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
  uint32_t crc = 0;
  for (const std::string& part : message) {
    size += part.size();
    crc = Crc32c(crc, part);
  }
  codec::PutVarint(output_, size);
  for (const int shift : {24, 16, 8, 0}) output_.push_back(static_cast<char>(crc >> shift));
  for (const std::string& part : message) GAPLESS_RETURN_IF_ERROR(Write(part));
  return absl::OkStatus();
}

absl::Status ChunkFrames::Write(std::string_view bytes) {
  output_ += bytes;
  return output_.size() < kWriteBytes ? absl::OkStatus() : sink_(std::exchange(output_, {}));
}

}  // namespace gapless
