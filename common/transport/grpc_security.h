#pragma once

#include <map>
#include <memory>

#include "common/access/access.h"

namespace grpc {
class AuthContext;
class ChannelCredentials;
class ServerCredentials;
class string_ref;
}  // namespace grpc

// Between gRPC and common/access.
namespace gapless::transport {

// Carries a token in a request, and in the answer to a replication call too.
inline constexpr const char* kAuthorizationKey = "authorization";
// A child that dials says its name, so that a parent that turns it away can tell who it was.
inline constexpr const char* kChildKey = "gapless-child-bin";

// Each handshake uses the certificate then in force. A client's certificate is taken unverified,
// so that Policy::Authorize can tell both sides what is wrong with it. `access` must outlive it.
std::shared_ptr<grpc::ServerCredentials> ListenerCredentials(const access::Access& access);
std::shared_ptr<grpc::ChannelCredentials> DiallerCredentials(const access::Policy& policy);

// `context` may be null.
access::Proof ProofOf(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                      const grpc::AuthContext* context);

}  // namespace gapless::transport
