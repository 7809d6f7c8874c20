#include "common/replication/environment.h"

namespace gapless::replication {

Message Disconnect::ToGoodbye() const {
  Message message;
  message.mutable_goodbye()->set_reason(std::string(kDisconnectReasonNames.at(Raw(reason))));
  message.mutable_goodbye()->set_detail(PeerText(detail));
  return message;
}

}  // namespace gapless::replication
