#include <optional>

#include "common/base/status.h"
#include "common/codec/checksum.h"
#include "common/codec/frame.h"
#include "common/codec/frame_model.h"

namespace gapless::codec {
namespace {

absl::Status DamagedFrame(const char* problem) {
  return absl::DataLossError(absl::StrCat("damaged frame: ", problem));
}

}  // namespace

struct FrameDecoder::State {
  FrameModel model;
  std::optional<FramePayloads> payloads;
  uint8_t number = 0;
};

FrameDecoder::FrameDecoder() = default;
FrameDecoder::FrameDecoder(FrameDecoder&&) noexcept = default;
FrameDecoder& FrameDecoder::operator=(FrameDecoder&&) noexcept = default;
FrameDecoder::~FrameDecoder() = default;

absl::StatusOr<SampleList> FrameDecoder::Decode(std::string_view frame) {
  // A failure drops the state, so that later frames fail too and yield no wrong samples.
  std::unique_ptr<State> state = std::move(state_);
  const std::optional<std::string_view> body = WithoutChecksum(frame);
  if (!body) return DamagedFrame("its checksum is wrong");
  RangeDecoder decoder(*body);
  const uint64_t number = decoder.Digit(0, kFrameNumberBits);
  if (number == 0) state = std::make_unique<State>();
  if (!state || number != state->number) return DamagedFrame("it does not follow the last one");
  state->number = NextFrameNumber(state->number);

  const uint64_t last = CodePlain(decoder, 0);
  if ((last & ~kHasPayloads) >= kMaxFrameSamples) return DamagedFrame("it has too many samples");
  FramePayloads* payloads = nullptr;
  if (last >= kHasPayloads) {
    payloads = state->payloads ? &*state->payloads : &state->payloads.emplace();
    if (payloads->bytes() > kMaxFrameTrackBytes) return DamagedFrame("it has too many series");
  }
  SampleList list{std::vector<Sample>(last % kHasPayloads + 1)};
  size_t payload_bytes = 0;
  for (Sample& sample : list.samples) {
    if (!state->model.Code(decoder, 0, sample)) {
      return DamagedFrame("a series or a time is out of bounds");
    }
    if (payloads == nullptr) continue;
    std::optional<std::string> payload = payloads->Code(decoder, state->model.slot(), {});
    if (!payload) return DamagedFrame("a payload is not valid");
    payload_bytes += payload->size();
    if (payload_bytes > kMaxFramePayloadBytes) return DamagedFrame("its payloads are too large");
    if (!payload->empty()) sample.point.bits = list.payloads.Add(*std::move(payload));
  }
  state_ = std::move(state);
  return list;
}

}  // namespace gapless::codec
