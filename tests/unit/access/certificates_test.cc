#include "common/access/certificates.h"

#include <gmock/gmock.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "common/access/policy.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/http/client/client.h"
#include "common/http/server/server.h"

namespace gapless::access {
namespace {

using std::chrono::hours;
using testing::ElementsAre;
using testing::HasSubstr;

// Valid for an hour either way, for 127.0.0.1 and `name`, and with the common name "common".
struct SelfSigned {
  explicit SelfSigned(const std::string& name) {
    EVP_PKEY* const pair = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
    X509* const made = X509_new();
    X509_set_version(made, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(made), -3600);
    X509_gmtime_adj(X509_getm_notAfter(made), 3600);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                               reinterpret_cast<const uint8_t*>("common"), -1, -1, 0);
    X509_set_issuer_name(made, X509_get_subject_name(made));
    X509_EXTENSION* const names = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                                                      ("IP:127.0.0.1,DNS:" + name).c_str());
    X509_add_ext(made, names, -1);
    X509_set_pubkey(made, pair);
    X509_sign(made, pair, EVP_sha256());
    BIO* const memory = BIO_new(BIO_s_mem());
    PEM_write_bio_PrivateKey(memory, pair, nullptr, nullptr, 0, nullptr, nullptr);
    key = http::WrittenTo(memory);
    certificate = http::ToPem(made);
    BIO_free(memory);
    X509_EXTENSION_free(names);
    X509_free(made);
    EVP_PKEY_free(pair);
  }

  std::string certificate;
  std::string key;
};

TEST(CertificatesTest, NoPartOfACertificateOrKeyIsTakenForTheWhole) {
  const SelfSigned own("hub");
  for (size_t cut = 2; cut <= own.key.size(); cut += 7) {
    const auto less = [&](const std::string& text) { return text.substr(0, text.size() - cut); };
    EXPECT_FALSE(Identity::Parse(less(own.certificate), own.key).ok()) << cut;
    EXPECT_FALSE(Identity::Parse(own.certificate, less(own.key)).ok()) << cut;
    EXPECT_FALSE(Authorities::Parse(less(own.certificate)).ok());
    const Authorities rest = Authorities::Parse(own.certificate + less(own.certificate)).value();
    EXPECT_EQ(rest.pem(), own.certificate);
    EXPECT_THAT(MessageOf(rest.fault()), HasSubstr("certificate 2 is damaged"));
  }
  const std::string both = own.key + own.certificate;
  EXPECT_EQ(Identity::Parse(both, both).value().chain_pem, own.certificate);
}

TEST(CertificatesTest, AnAuthorityAfterADamagedOneCounts) {
  const SelfSigned intact("hub");
  const std::string damaged = SelfSigned("other").certificate.erase(100, 3);
  const Authorities authorities = Authorities::Parse(damaged + intact.certificate).value();
  EXPECT_EQ(authorities.pem(), intact.certificate);
  EXPECT_THAT(MessageOf(authorities.fault()), HasSubstr("certificate 1 is damaged"));
}

TEST(CertificatesTest, NamesCountOnlyWhileTheCertificateIsValidAndVouchedFor) {
  const SelfSigned known("hub");
  const Authorities authorities = Authorities::Parse(known.certificate).value();
  const auto verify = [&](const SelfSigned& one, Time now) {
    return authorities.Verify(one.certificate, TlsSide::kClient, now);
  };
  EXPECT_THAT(verify(known, WallNow()).value(), ElementsAre("hub", "common"));
  EXPECT_THAT(MessageOf(verify(known, WallNow() + hours(2)).status()), HasSubstr("expired"));
  EXPECT_THAT(MessageOf(verify(known, WallNow() - hours(2)).status()), HasSubstr("not yet"));
  EXPECT_FALSE(verify(SelfSigned("hub"), WallNow()).ok());
}

TEST(CertificatesTest, ATokenAndACertificateAddUp) {
  const SelfSigned edge("edge");
  const Policy policy{
      .authorities = std::make_shared<Authorities>(*Authorities::Parse(edge.certificate)),
      .credentials = std::make_shared<Credentials>(
          Credentials::Parse("cert:edge rights=supply child=edge\ncert:common rights=read\n"
                             "t rights=read,write child=db"))};
  const auto scope = [&](const char* token, Right right) {
    const auto child = policy.Authorize({token, edge.certificate}, right, WallNow());
    return child.value_or(absl::StatusCodeToString(child.status().code()));
  };
  EXPECT_EQ(scope("unknown", Right::kSupply), "edge");
  EXPECT_EQ(scope("t", Right::kWrite), "db");
  EXPECT_EQ(scope("t", Right::kRead), "");
  EXPECT_EQ(scope("t", Right::kAdmin), "PERMISSION_DENIED");
}

TEST(CertificatesTest, HttpsCarriesLargeBodiesAndTheCallersCertificate) {
  ASSERT_NE(std::signal(SIGPIPE, SIG_IGN), SIG_ERR);
  const SelfSigned own("localhost");
  const Authorities authorities = Authorities::Parse(own.certificate).value();
  const http::TlsContext context =
      MakeTlsContext(*Identity::Parse(own.certificate, own.key), &authorities).value();
  http::HttpServer server;
  const auto echo = [](http::HttpRequest& request) -> absl::StatusOr<http::HttpResponse> {
    GAPLESS_ASSIGN_OR_RETURN(const std::string body, request.ReadSnappyBody(16 * kMiB));
    return http::HttpResponse{.content_type = "application/octet-stream",
                              .body = request.caller().chain_pem + body};
  };
  server.Post("/", echo, 2);
  const uint16_t port = server.Bind({"127.0.0.1", 0}).value().port;
  server.Start([&] { return http::TlsContext(context); });

  const std::string file = absl::StrCat(testing::TempDir(), "https-", port, ".pem");
  std::ofstream(file) << own.certificate << own.key;
  http::HttpClient client({.url = *http::Url::Parse(absl::StrCat("https://127.0.0.1:", port, "/")),
                           .ca_file = file,
                           .cert_file = file,
                           .key_file = file});
  for (const size_t size : {size_t{1}, size_t{8} << 20, size_t{16} << 10}) {
    const std::string body(size, 'x');
    const auto reply = client.Post({.max_body_bytes = 16 * kMiB}, body);
    EXPECT_TRUE(reply.ok() && reply->body == own.certificate + body) << reply.status();
  }
  EXPECT_EQ(std::remove(file.c_str()), 0);
}

}  // namespace
}  // namespace gapless::access
