#include "tests/support/cluster/connection.h"

#include <tuple>

#include "common/base/status.h"
#include "tests/support/cluster/cluster.h"

namespace gapless {

void Endpoint::Open(Endpoint& peer, bool dialled, bool is_sibling) {
  peer_ = &peer;
  if (machine_ == nullptr) return;
  constexpr uint64_t kHandshakeBytes = 4000;
  machine_->link_bytes += kHandshakeBytes;
  std::string address = peer.machine_ == nullptr ? "puppet" : peer.machine_->address();
  machine_->Arrive(*this, replication::StreamOpened{.role = role_,
                                                    .address = std::move(address),
                                                    .dialled = dialled,
                                                    .is_sibling = is_sibling});
}

void Endpoint::Send(const replication::Message& message) {
  if (!is_open_) return;
  Packet packet{message.SerializeAsString(), message, message.has_zstd()};
  if (packet.is_compressed) {
    const auto bytes =
        replication::ZstdDecompress(message.zstd(), replication::kMaxMessageBytes,
                                    message.joins_history() ? history_ : std::string_view());
    if (bytes.ok() && message.joins_history()) replication::AddToHistory(*bytes, history_);
    // The fuzzer sends bytes that are no message.
    if (bytes.ok()) std::ignore = packet.plain.ParseFromString(*bytes);
  }
  for (Observer* observer : cluster_.observers()) observer->OnSend(*this, packet);
  if (machine_ != nullptr) peer_->busy_until_ = std::max(peer_->busy_until_, machine_->Now());
  const size_t bytes = packet.bytes.size();
  // HTTP/2 and TLS, and for each segment its headers and those of its acknowledgement.
  const uint64_t on_link = bytes + 36 + (bytes / 1400 + 1) * 104;
  for (Machine* end : {machine_, peer_->machine_}) {
    if (end != nullptr) end->link_bytes += on_link;
  }
  peer_->Carry(std::move(packet), bytes);
}

void Endpoint::Close(Millis silence) {
  if (!std::exchange(is_open_, false)) return;
  incoming_.clear();
  peer_->busy_until_ = std::max(peer_->busy_until_, cluster_.now()) + silence;
  peer_->Carry(replication::Disconnect{replication::DisconnectReason::kLink, "closed by the peer"},
               0);
}

void Endpoint::Cut(Millis silence) {
  if (!is_open_ || std::exchange(is_cut_, true)) return;
  incoming_.clear();
  incoming_.emplace_back(cluster_.now() + silence,
                         replication::Disconnect{replication::DisconnectReason::kLink, "cut"});
}

void Endpoint::Carry(Event event, size_t bytes) {
  if (!is_open_ || is_cut_) return;
  busy_until_ = std::max(busy_until_, cluster_.now());
  if (quality_.bytes_per_second != 0) {
    busy_until_ += std::chrono::microseconds(bytes * 1'000'000 / quality_.bytes_per_second);
  }
  incoming_.emplace_back(busy_until_ + quality_.delay, std::move(event));
}

std::optional<Instant> Endpoint::next_arrival() const {
  if (incoming_.empty()) return std::nullopt;
  return incoming_.front().first;
}

void Endpoint::Deliver() {
  Event event = std::move(incoming_.front().second);
  incoming_.pop_front();
  if (std::holds_alternative<replication::Disconnect>(event)) Close();
  if (machine_ != nullptr) machine_->Arrive(*this, std::move(event));
}

}  // namespace gapless
