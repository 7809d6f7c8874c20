#include "common/codec/block_layout.h"

#include <bit>
#include <optional>
#include <protozero/buffer_string.hpp>
#include <protozero/exception.hpp>
#include <protozero/varint.hpp>
#include <utility>

#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/codec/checksum.h"

namespace gapless::codec {
namespace {

using protozero::add_varint_to_buffer;

// In place of a size: the column has the bytes of the one before, as histogram buckets often do.
constexpr uint64_t kSameValues = 0;

void PutSized(std::string& out, std::string_view bytes) {
  add_varint_to_buffer(&out, bytes.size());
  out += bytes;
}

// Reads nothing past the end, and remembers having been asked to.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  uint64_t Varint() {
    try {
      const char* next = rest_.data();
      const uint64_t value = protozero::decode_varint(&next, next + rest_.size());
      rest_.remove_prefix(next - rest_.data());
      return value;
    } catch (const protozero::exception&) {
      overran_ = true;
      return 0;
    }
  }

  std::string_view Bytes(uint64_t size) {
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    overran_ |= bytes.size() != size;
    return bytes;
  }

  bool ended_exactly() const { return rest_.empty() && !overran_; }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

size_t CellsOf(const BlockHeader& header) { return header.rows * std::popcount(header.dimensions); }

absl::StatusOr<BlockHeader> ReadHeader(Reader& in) {
  constexpr uint64_t kEnd = ToUnixMillis(kAllTime.before);
  const uint64_t after = in.Varint();
  const uint64_t length = in.Varint();
  if (after >= kEnd || length > kEnd - after) return DamagedBlock("its times are out of bounds");
  BlockHeader header;
  header.range.after = FromUnixMillis(static_cast<int64_t>(after));
  header.range.before = header.range.after + Millis(length);
  header.dimensions = in.Varint();
  header.rows = in.Varint();
  if (header.rows == 0 || header.rows > kMaxBlockRows || header.rows > length) {
    return DamagedBlock("its count of rows is out of bounds");
  }
  const uint64_t absent = in.Varint();
  header.samples = CellsOf(header) - absent;
  if (absent > CellsOf(header) || header.samples < header.rows ||
      header.samples > kMaxBlockSamples) {
    return DamagedBlock("its count of samples is out of bounds");
  }
  return header;
}

absl::Status ReadPayloadHeader(Reader& in, BlockHeader& header) {
  const uint64_t kind = in.Varint();
  if (kind != Raw(ValueKind::kHistogram) && kind != Raw(ValueKind::kExemplar)) {
    return DamagedBlock("its kind of values is unknown");
  }
  header.kind = static_cast<ValueKind>(kind);
  header.payload_bytes = in.Varint();
  if (!std::has_single_bit(header.dimensions))
    return DamagedBlock("it has payloads of several series");
  if (header.payload_bytes == 0 || header.weight() > kMaxBlockSamples) {
    return DamagedBlock("the size of its payloads is out of bounds");
  }
  return absl::OkStatus();
}

absl::Status ReadColumns(Reader& in, BlockLayout& layout) {
  const BlockHeader& header = layout.header;
  const bool is_full = header.samples == CellsOf(header);
  layout.columns.resize(std::popcount(header.dimensions));
  size_t samples = 0;
  std::string_view values;
  for (BlockLayout::Section& column : layout.columns) {
    column.samples = is_full ? header.rows : in.Varint();
    if (column.samples == 0 || column.samples > header.rows) {
      return DamagedBlock("a column's count of samples is out of bounds");
    }
    samples += column.samples;
    if (column.samples < header.rows) column.rows = in.Bytes(in.Varint());
    if (const uint64_t size = in.Varint(); size != kSameValues) values = in.Bytes(size - 1);
    column.values = values;
  }
  if (samples != header.samples) return DamagedBlock("its counts of samples do not add up");
  if (!in.ended_exactly()) return DamagedBlock("its sizes do not add up");
  return absl::OkStatus();
}

}  // namespace

std::string WriteLayout(const BlockLayout& layout) {
  const BlockHeader& header = layout.header;
  const size_t absent = CellsOf(header) - header.samples;
  std::string out;
  const bool has_payloads = header.kind != ValueKind::kFloat;
  add_varint_to_buffer(&out, has_payloads ? kBlockVersion : kFloatBlockVersion);
  add_varint_to_buffer(&out, ToUnixMillis(header.range.after));
  add_varint_to_buffer(&out, header.range.length().count());
  add_varint_to_buffer(&out, header.dimensions);
  add_varint_to_buffer(&out, header.rows);
  add_varint_to_buffer(&out, absent);
  if (has_payloads) {
    add_varint_to_buffer(&out, Raw(header.kind));
    add_varint_to_buffer(&out, header.payload_bytes);
  }
  PutSized(out, layout.times);
  std::string_view values;
  for (const BlockLayout::Section& column : layout.columns) {
    if (absent != 0) add_varint_to_buffer(&out, column.samples);
    if (column.samples < header.rows) PutSized(out, column.rows);
    if (std::exchange(values, column.values) == column.values) {
      add_varint_to_buffer(&out, kSameValues);
    } else {
      add_varint_to_buffer(&out, values.size() + 1);
      out += values;
    }
  }
  return WithChecksum(std::move(out));
}

absl::StatusOr<BlockLayout> ReadLayout(std::string_view block) {
  const std::optional<std::string_view> body = WithoutChecksum(block);
  if (!body) return DamagedBlock("its checksum is wrong");
  Reader in(*body);
  const uint64_t version = in.Varint();
  if (version > kBlockVersion) {
    return absl::UnimplementedError(absl::StrCat("the block has format version ", version,
                                                 ", and this build reads up to ", kBlockVersion));
  }
  if (version == 0) return DamagedBlock("it has no version");
  if (block.size() > kMaxBlockBytes) return DamagedBlock("it is too long");
  BlockLayout layout;
  GAPLESS_ASSIGN_OR_RETURN(layout.header, ReadHeader(in));
  if (version > kFloatBlockVersion) GAPLESS_RETURN_IF_ERROR(ReadPayloadHeader(in, layout.header));
  layout.times = in.Bytes(in.Varint());
  GAPLESS_RETURN_IF_ERROR(ReadColumns(in, layout));
  return layout;
}

absl::Status DamagedBlock(const char* problem) {
  return absl::DataLossError(absl::StrCat("damaged block: ", problem));
}

}  // namespace gapless::codec
