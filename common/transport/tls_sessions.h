#pragma once

#include <memory>
#include <string>

struct grpc_ssl_session_cache;
namespace grpc {
class ChannelArguments;
}

// A resumed TLS session sends no certificates, which are most of what a handshake costs.
namespace gapless::transport {

// The sessions that calls to one address may resume. Begin anew when a credential changes.
class TlsSessions {
 public:
  TlsSessions();
  void UseIn(grpc::ChannelArguments& arguments) const;

 private:
  std::shared_ptr<grpc_ssl_session_cache> cache_;
};

// A resumed session knows the peer's certificate, but not those between it and its authority. This
// remembers `chain`, or else gives what last came with `certificate`. Safe from any thread.
std::string RecallChain(const std::string& certificate, std::string chain);

}  // namespace gapless::transport
