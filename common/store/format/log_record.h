#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/codec/frame.h"

namespace gapless::store {

// The samples of one append, as the log has them.
struct LogRecord {
  SampleList rows;
  bool streamed = false;
};

std::string EncodeLog(std::span<const Sample> samples, const Payloads& payloads, bool streamed,
                      codec::FrameEncoder& encoder);
// Fails with DataLoss.
absl::StatusOr<LogRecord> DecodeLog(std::string_view bytes, codec::FrameDecoder& decoder);

}  // namespace gapless::store
