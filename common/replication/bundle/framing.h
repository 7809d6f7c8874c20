#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "gapless/v1/bundle.pb.h"

// The framing of bundles and receipts. Each record's checksum covers all records before it, so none
// can be changed, left out or taken from another file.
namespace gapless::replication {

inline constexpr size_t kMaxRecordBytes = size_t{1} << 20;

class RecordWriter {
 public:
  // The next bytes of the file.
  std::string Write(const v1::BundleRecord& record);

 private:
  std::optional<uint64_t> checksum_;
};

// Safe on any bytes. Each error is an InvalidArgument that says where the fault is.
class RecordReader {
 public:
  // `kind` names the file in errors.
  explicit RecordReader(std::string kind) : kind_(std::move(kind)) {}

  // Call Next until it gives nothing before the next call.
  void Feed(std::string_view bytes);
  absl::StatusOr<std::optional<v1::BundleRecord>> Next();
  // An error unless the file has ended with its last record.
  absl::Status Finish() const;

 private:
  absl::Status Fault(std::string_view what) const;

  const std::string kind_;
  std::string buffer_;
  size_t used_ = 0;      // Of `buffer_`.
  uint64_t offset_ = 0;  // In the file, of the first byte that is not used.
  uint64_t checksum_ = 0;
  bool has_ended_ = false;
};

}  // namespace gapless::replication
