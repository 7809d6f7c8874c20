#include "common/store/format/log_record.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/store/format/proto_fields.h"

namespace gapless::store {

std::string EncodeLog(std::span<const Sample> samples, const Payloads& payloads, bool streamed,
                      codec::FrameEncoder& encoder) {
  pb::LogRecord record;
  record.set_streamed(streamed);
  while (!samples.empty()) {
    size_t count = std::min(samples.size(), codec::kMaxFrameSamples);
    while (PayloadBytesOf(samples.first(count), payloads) > codec::kMaxFramePayloadBytes) {
      count /= 2;
    }
    record.add_frames(encoder.Encode(samples.first(count), payloads));
    samples = samples.subspan(count);
  }
  return record.SerializeAsString();
}

absl::StatusOr<LogRecord> DecodeLog(std::string_view bytes, codec::FrameDecoder& decoder) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::LogRecord>(bytes));
  LogRecord log{.streamed = record.streamed()};
  for (const std::string& frame : record.frames()) {
    GAPLESS_ASSIGN_OR_RETURN(const SampleList more, decoder.Decode(frame));
    log.rows.samples.insert(log.rows.samples.end(), more.samples.begin(), more.samples.end());
    log.rows.payloads.Add(more.payloads);
  }
  return log;
}

}  // namespace gapless::store
