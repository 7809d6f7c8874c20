#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>

namespace gapless::query {

// A protobuf message that is kept compressed while it is built. Snappy compresses each 64 KiB
// apart, so pieces can be joined without being compressed again, and a length can be put in front
// later.
class SnappyRope {
 public:
  void Append(std::string_view bytes);
  // Appends `message` as the length-delimited field of this number, which is below 16.
  void AppendField(int number, SnappyRope message);

  size_t memory_bytes() const { return piece_bytes_ + tail_.size(); }

  // The pieces of one snappy block, in order.
  std::list<std::string> Finish() &&;

 private:
  void Compress();

  std::list<std::string> pieces_;
  size_t piece_bytes_ = 0;
  std::string tail_;  // Not compressed yet.
  size_t size_ = 0;
};

}  // namespace gapless::query
