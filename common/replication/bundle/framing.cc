#include "common/replication/bundle/framing.h"

#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/tables/key_bytes.h"

namespace gapless::replication {
namespace {

// The end of the line shows a transfer that has taken the file for text.
constexpr std::string_view kMagic = "GAPLESS-BUNDLE-1\r\n\x1a\n";
constexpr size_t kLengthBytes = 4;
constexpr size_t kSumBytes = 8;

uint64_t ReadNumber(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace

std::string RecordWriter::Write(const v1::BundleRecord& record) {
  std::string bytes(checksum_ ? "" : kMagic);
  const std::string body = record.SerializeAsString();
  checksum_ = XXH3_64bits_withSeed(body.data(), body.size(), checksum_.value_or(0));
  tables::AppendBigEndian(bytes, body.size(), kLengthBytes);
  tables::AppendBigEndian(bytes, *checksum_, kSumBytes);
  return bytes + body;
}

void RecordReader::Feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(used_, 0));
  buffer_ += bytes;
}

absl::Status RecordReader::Fault(std::string_view what) const {
  return absl::InvalidArgumentError(absl::StrCat("the ", kind_, " ", ToAbsl(what)));
}

absl::StatusOr<std::optional<v1::BundleRecord>> RecordReader::Next() {
  std::string_view rest = std::string_view(buffer_).substr(used_);
  const auto use = [&](size_t bytes) {
    rest.remove_prefix(bytes);
    used_ += bytes;
    offset_ += bytes;
  };
  if (offset_ == 0) {
    if (!kMagic.starts_with(rest.substr(0, kMagic.size()))) {
      return Fault("does not begin as one: it is another kind of file, or was changed on its way");
    }
    if (rest.size() < kMagic.size()) return std::nullopt;
    use(kMagic.size());
  }
  if (has_ended_ && !rest.empty())
    return Fault(absl::StrCat("goes on past its end, at byte ", offset_));
  if (rest.size() < kLengthBytes + kSumBytes) return std::nullopt;
  const auto damaged = [&] {
    return Fault(absl::StrCat("is damaged in the record at byte ", offset_));
  };
  const uint64_t length = ReadNumber(rest.substr(0, kLengthBytes));
  if (length > kMaxRecordBytes) return damaged();
  const std::string_view body = rest.substr(kLengthBytes + kSumBytes, length);
  if (body.size() < length) return std::nullopt;
  checksum_ = XXH3_64bits_withSeed(body.data(), body.size(), checksum_);
  v1::BundleRecord record;
  if (checksum_ != ReadNumber(rest.substr(kLengthBytes, kSumBytes)) ||
      !record.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return damaged();
  }
  use(kLengthBytes + kSumBytes + length);
  has_ended_ = record.has_end() || record.has_receipt();
  return record;
}

absl::Status RecordReader::Finish() const {
  if (has_ended_) return absl::OkStatus();
  const uint64_t size = offset_ + buffer_.size() - used_;
  return Fault(size == 0 ? "is empty" : absl::StrCat("is cut off after ", size, " bytes"));
}

}  // namespace gapless::replication
