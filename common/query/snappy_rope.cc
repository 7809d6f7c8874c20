#include "common/query/snappy_rope.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <google/protobuf/io/coded_stream.h>
#include <snappy.h>

#include "common/query/field_header.h"

namespace gapless::query {

using google::protobuf::io::CodedOutputStream;

void SnappyRope::Append(std::string_view bytes) {
  tail_ += bytes;
  size_ += bytes.size();
  if (tail_.size() >= snappy::kBlockSize) Compress();
}

void SnappyRope::AppendField(int number, SnappyRope message) {
  Append(FieldHeader(number, message.size_));
  if (!message.pieces_.empty()) {
    Compress();
    pieces_.splice(pieces_.end(), message.pieces_);
    piece_bytes_ += message.piece_bytes_;
    size_ += message.size_ - message.tail_.size();
  }
  Append(message.tail_);
}

void SnappyRope::Compress() {
  if (tail_.empty()) return;
  std::string block;
  snappy::Compress(tail_.data(), tail_.size(), &block);
  // Without the block's own length.
  pieces_.push_back(block.substr(CodedOutputStream::VarintSize64(tail_.size())));
  piece_bytes_ += pieces_.back().size();
  tail_.clear();
}

std::list<std::string> SnappyRope::Finish() && {
  Compress();
  protozero::add_varint_to_buffer(&pieces_.emplace_front(), size_);
  return std::move(pieces_);
}

}  // namespace gapless::query
