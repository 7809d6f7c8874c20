#include "common/replication/environment.h"

namespace gapless::replication {

Message Disconnect::ToGoodbye() const {
  Message message;
  message.mutable_goodbye()->set_reason(std::string(kDisconnectReasonNames.at(Raw(reason))));
  message.mutable_goodbye()->set_detail(PeerText(detail));
  message.mutable_goodbye()->set_back_in_seconds(
      std::chrono::ceil<std::chrono::seconds>(back_in).count());
  return message;
}

Disconnect Disconnect::From(const v1::Goodbye& goodbye) {
  const auto* const name = std::ranges::find(kDisconnectReasonNames, goodbye.reason());
  const auto reason = name == kDisconnectReasonNames.end()
                          ? DisconnectReason::kLink
                          : static_cast<DisconnectReason>(name - kDisconnectReasonNames.begin());
  return {reason, "the peer says: " + PeerText(goodbye.detail()),
          std::min<Millis>(std::chrono::seconds(goodbye.back_in_seconds()), kLongestAbsence)};
}

}  // namespace gapless::replication
