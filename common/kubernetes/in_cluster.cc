#include "common/kubernetes/in_cluster.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/kubernetes/selection.h"

namespace gapless::kubernetes {
namespace {

std::string Variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string AccountFile(const char* name) {
  const std::string directory = Variable("KUBERNETES_SERVICE_ACCOUNT_DIR");
  return absl::StrCat(
      directory.empty() ? "/var/run/secrets/kubernetes.io/serviceaccount" : directory, "/", name);
}

}  // namespace

absl::StatusOr<http::HttpEndpoint> InClusterServer() {
  const std::string host = Variable("KUBERNETES_SERVICE_HOST");
  const std::string port = Variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return absl::FailedPreconditionError(
        "this is not a pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set");
  }
  const bool is_bare_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
  const std::string address = absl::StrCat(is_bare_ipv6 ? "[" + host + "]" : host, ":", port);
  const absl::StatusOr<http::Url> url = http::Url::Parse("https://" + address);
  if (!url.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give the bad address ",
                     Quoted(address)));
  }
  // A proxy in the environment is for the way out of the cluster.
  return http::HttpEndpoint{.url = *url,
                            .bearer_token_file = AccountFile("token"),
                            .ca_file = AccountFile("ca.crt"),
                            .proxy = "",
                            .follows_redirects = false};
}

absl::StatusOr<std::string> OwnNamespace() {
  const std::string path = AccountFile("namespace");
  const std::string what = "the pod's namespace in " + Quoted(path);
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, what, kKiB));
  std::string name(absl::StripAsciiWhitespace(ToAbsl(WithoutUtf8Mark(text))));
  if (!IsDnsLabel(name)) return absl::FailedPreconditionError(what + " is not a name");
  return name;
}

}  // namespace gapless::kubernetes
