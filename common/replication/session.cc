#include "common/replication/session.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

// Below this, zstd's own header eats the gain.
constexpr size_t kMinCompressedBytes = 200;

bool Has(const v1::Hello& hello, v1::Capability capability) {
  return std::ranges::count(hello.capabilities(), capability) > 0;
}

}  // namespace

void Session::SendHello(const StoreState& store_state, bool offer_compression) {
  Message message;
  v1::Hello& hello = *message.mutable_hello();
  hello.set_version(kProtocolVersion);
  hello.set_oldest_version(kProtocolVersion);
  if (offer_compression) hello.add_capabilities(v1::CAPABILITY_ZSTD);
  if (role() == Role::kSender || config_.backfill) hello.add_capabilities(v1::CAPABILITY_BACKFILL);
  hello.add_capabilities(v1::CAPABILITY_DIGEST);
  hello.set_name(store_state.name);
  hello.set_store_id(Raw(store_state.store_id));
  PutRuns(store_state.runs, *hello.mutable_runs());
  hello.set_clock(ToUnixMillis(environment_.WallClock()));
  hello.set_buffer_bytes(config_.buffer_bytes);
  if (dialled()) hello.set_dialled_address(address());
  Send(std::move(message));
  offers_compression_ = offer_compression;
}

absl::Status Session::HandleHello(const v1::Hello& hello, StoreId own_id) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(hello.name()));
  peer_.name = hello.name();
  if (hello.oldest_version() > kProtocolVersion || hello.version() < kProtocolVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("one side speaks protocol versions ", hello.oldest_version(), " to ",
                     hello.version(), " and the other ", kProtocolVersion, ": upgrade the older"));
  }
  if (StoreId{hello.store_id()} == own_id) {
    return absl::FailedPreconditionError(absl::StrCat(
        hello.name(), " is pointed at itself, or at a copy of its own data directory"));
  }
  GAPLESS_ASSIGN_OR_RETURN(peer_.runs, GetRuns(hello.runs()));
  if (peer_.runs.empty()) return absl::InvalidArgumentError("the hello names no run");
  if (hello.buffer_bytes() < 4 * config_.max_message_bytes) {
    return absl::InvalidArgumentError("the buffer holds fewer than four of the largest message");
  }
  peer_.store_id = StoreId{hello.store_id()};
  peer_.clock = ClampedTime(hello.clock());
  peer_.clock_skew = peer_.clock - environment_.WallClock();
  peer_.buffer_bytes = hello.buffer_bytes();
  peer_.can_backfill = Has(hello, v1::CAPABILITY_BACKFILL);
  peer_.can_digest = Has(hello, v1::CAPABILITY_DIGEST);
  peer_.dialled_address = PeerText(hello.dialled_address());
  peer_takes_compression_ = Has(hello, v1::CAPABILITY_ZSTD);
  return absl::OkStatus();
}

size_t Session::Send(Message message) {
  size_t bytes = message.ByteSizeLong();
  if (is_compressed() && !compressor_failed_ && bytes >= kMinCompressedBytes) {
    auto frame = environment_.Compress(message.SerializeAsString());
    if (!frame.ok()) {
      compressor_failed_ = true;
      Report(true, "compression failed and is turned off", {}, MessageOf(frame.status()));
    } else if (frame->size() + frame->size() / 64 + 8 < bytes) {
      message.set_zstd(*std::move(frame));
      bytes = message.ByteSizeLong();
    }
  }
  environment_.Send(id_, std::move(message));
  return bytes;
}

absl::Status Session::Unwrap(Message& message) const {
  if (!message.has_zstd()) return absl::OkStatus();
  if (!is_compressed()) return absl::DataLossError("a message is compressed against the agreement");
  GAPLESS_ASSIGN_OR_RETURN(const std::string bytes,
                           ZstdDecompress(message.zstd(), kMaxMessageBytes));
  if (!message.ParseFromString(bytes) || message.has_zstd()) {
    return absl::DataLossError("a compressed message is malformed");
  }
  return absl::OkStatus();
}

}  // namespace gapless
