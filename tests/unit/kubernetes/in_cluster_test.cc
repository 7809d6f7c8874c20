#include "common/kubernetes/in_cluster.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "common/base/status.h"

namespace gapless::kubernetes {
namespace {

absl::StatusOr<http::HttpEndpoint> ServerAt(const char* host, const char* port) {
  ::setenv("KUBERNETES_SERVICE_HOST", host, 1);
  ::setenv("KUBERNETES_SERVICE_PORT", port, 1);
  ::unsetenv("KUBERNETES_SERVICE_ACCOUNT_DIR");
  return InClusterServer();
}

TEST(InClusterTest, TheServerMayHaveAnAddressOfEitherFamily) {
  EXPECT_EQ(ServerAt("192.0.2.1", "443").value().url.origin, "https://192.0.2.1");
  const http::HttpEndpoint server = ServerAt("2001:db8::1", "6443").value();
  EXPECT_EQ(server.url.origin, "https://[2001:db8::1]:6443");
  EXPECT_EQ(server.bearer_token_file, "/var/run/secrets/kubernetes.io/serviceaccount/token");
  EXPECT_EQ(server.ca_file, "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt");
}

TEST(InClusterTest, AMissingOrBadAddressNamesTheVariables) {
  for (const char* port : {"", "https"}) {
    EXPECT_THAT(MessageOf(ServerAt("192.0.2.1", port).status()),
                testing::HasSubstr("KUBERNETES_SERVICE_PORT"));
  }
}

}  // namespace
}  // namespace gapless::kubernetes
