#include "common/transport/tls_sessions.h"

#include <grpc/grpc_security.h>
#include <grpcpp/support/channel_arguments.h>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "common/base/mutex.h"

namespace gapless::transport {
namespace {

// Past it, all are forgotten. A peer is then refused until it makes a full handshake.
constexpr size_t kMaxChainBytes = size_t{32} << 20;

class Chains {
 public:
  std::string Recall(const std::string& certificate, std::string chain) {
    const size_t key = absl::Hash<std::string>()(certificate);
    const MutexLock lock(mutex_);
    if (chain.empty()) {
      const auto it = chains_.find(key);
      return it == chains_.end() ? chain : it->second;
    }
    if (bytes_ > kMaxChainBytes) {
      chains_.clear();
      bytes_ = 0;
    }
    std::string& known = chains_[key];
    bytes_ += chain.size() - known.size();
    return known = std::move(chain);
  }

 private:
  Mutex mutex_;
  // By a hash of the certificate. A chain that belongs to another proves nothing for this one.
  absl::flat_hash_map<size_t, std::string> chains_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

TlsSessions::TlsSessions()
    : cache_(grpc_ssl_session_cache_create_lru(1), grpc_ssl_session_cache_destroy) {}

void TlsSessions::UseIn(grpc::ChannelArguments& arguments) const {
  const grpc_arg argument = grpc_ssl_session_cache_create_channel_arg(cache_.get());
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access): it is gRPC's union.
  const auto& [pointer, methods] = argument.value.pointer;
  arguments.SetPointerWithVtable(argument.key, pointer, methods);
}

std::string RecallChain(const std::string& certificate, std::string chain) {
  static auto* const chains = new Chains;
  return chains->Recall(certificate, std::move(chain));
}

}  // namespace gapless::transport
