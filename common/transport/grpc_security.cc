#include "common/transport/grpc_security.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/auth_context.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <type_traits>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "common/transport/tls_sessions.h"

namespace gapless::transport {
namespace {

// In gRPC 1.51 the base class is abstract and takes no argument. In later releases it takes
// credentials to listen with, which it does not need where AddPortToServer is overridden.
template <typename Base = grpc::ServerCredentials>
struct CredentialsBase : Base {
  CredentialsBase()
    requires std::is_abstract_v<Base>
  = default;
  CredentialsBase()
    requires(!std::is_abstract_v<Base>)
      : Base(nullptr) {}
};

// gRPC's C++ API can only watch files by itself, and would take a key that does not match.
class ReloadingCredentials final : public CredentialsBase<> {
 public:
  explicit ReloadingCredentials(const access::Access& access)
      : access_(access),
        credentials_(grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_BUT_DONT_VERIFY, Fetch, this))) {}
  ~ReloadingCredentials() override { grpc_server_credentials_release(credentials_); }

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {
    GAPLESS_CHECK(false);
  }

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(), credentials_);
  }

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* data, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<ReloadingCredentials*>(data);
    const MutexLock lock(self.mutex_);
    const std::shared_ptr<const access::Policy> policy = self.access_.policy();
    if (policy->identity == self.identity_ && policy->authorities == self.authorities_) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    self.identity_ = policy->identity;
    self.authorities_ = policy->authorities;
    const access::Identity& identity = *policy->identity;
    const grpc_ssl_pem_key_cert_pair pair{identity.key_pem.c_str(), identity.chain_pem.c_str()};
    // gRPC wants roots even where only the keys of sites count.
    const std::string& roots =
        policy->authorities ? policy->authorities->pem() : identity.chain_pem;
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const access::Access& access_;
  grpc_server_credentials* const credentials_;
  Mutex mutex_;
  // As gRPC has them.
  std::shared_ptr<const access::Identity> identity_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const access::Authorities> authorities_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> ListenerCredentials(const access::Access& access) {
  if (!access.policy()->identity) return grpc::InsecureServerCredentials();
  return std::make_shared<ReloadingCredentials>(access);
}

std::shared_ptr<grpc::ChannelCredentials> DiallerCredentials(const access::Policy& policy) {
  const access::Enrolment* const site = policy.enrolment.get();
  const access::Authorities* const authorities =
      site ? &site->authorities : policy.authorities.get();
  if (authorities == nullptr) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions options{.pem_root_certs = authorities->trusted_pem()};
  if (const access::Identity* identity = site ? &site->identity : policy.identity.get()) {
    options.pem_private_key = identity->key_pem;
    options.pem_cert_chain = identity->chain_pem;
  }
  return grpc::SslCredentials(options);
}

access::Proof ProofOf(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                      const grpc::AuthContext* context) {
  access::Proof proof;
  if (const auto header = metadata.find(kAuthorizationKey); header != metadata.end()) {
    proof.token = access::TokenOfHeader({header->second.data(), header->second.size()});
  }
  if (context == nullptr) return proof;
  const auto property = [&](const char* name) {
    const std::vector<grpc::string_ref> values = context->FindPropertyValues(name);
    return values.empty() ? "" : std::string(values.front().data(), values.front().size());
  };
  // Only this is the certificate whose key has signed the handshake.
  const std::string certificate = property(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (certificate.empty()) return proof;
  proof.chain_pem =
      certificate + RecallChain(certificate, property(GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME));
  return proof;
}

}  // namespace gapless::transport
