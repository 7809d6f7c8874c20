#include "child-svc/discovery/http_provider.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/endpoint.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/http/client/client.h"

namespace gapless::child {
namespace {

constexpr Millis kMaxHttpDiscoveryWait = std::chrono::minutes(1);

class HttpProvider : public Provider {
 public:
  explicit HttpProvider(HttpDiscovery config) : config_(std::move(config)) {
    absl::StatusOr<http::HttpEndpoint> endpoint = EndpointOf(config_.http, config_.url);
    if (endpoint.ok()) {
      name_ = endpoint->Redacted();
      client_.emplace(*std::move(endpoint));
    } else {
      last_.errors = {absl::StrCat("http_sd_configs: ", endpoint.status().message())};
    }
  }

  Finding Refresh() override {
    if (!client_) return last_;
    if (absl::StatusOr<std::vector<TargetGroup>> groups = Fetch(); groups.ok()) {
      last_ = {ShareGroups(*std::move(groups), "__meta_url", config_.url)};
    } else {
      last_.errors = {MessageOf(groups.status())};
    }
    return last_;
  }

  Millis interval() const override { return config_.refresh_interval; }
  bool is_remote() const override { return true; }
  void Cancel() override {
    if (client_) client_->Cancel();
  }

 private:
  absl::StatusOr<std::vector<TargetGroup>> Fetch() {
    const auto fault = [&](const auto&... parts) {
      return absl::UnavailableError(absl::StrCat(name_, ": ", parts...));
    };
    const std::string seconds = absl::StrCat(std::chrono::duration<double>(interval()).count());
    const absl::StatusOr<http::HttpReply> reply =
        client_->Get({.headers = {{"Accept", "application/json"},
                                  {"X-Prometheus-Refresh-Interval-Seconds", seconds}},
                      .timeout = std::min(interval(), kMaxHttpDiscoveryWait),
                      .max_body_bytes = kMaxTargetListBytes});
    if (!reply.ok()) return fault(reply.status().message());
    if (reply->code != 200) return fault("the status is ", reply->code);
    const std::string type = reply->content_type.substr(0, reply->content_type.find(';'));
    if (!absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(type), "application/json")) {
      return fault("the content type is ", Quoted(type), ", and must be application/json");
    }
    return ParseJsonTargets(reply->body, name_);
  }

  const HttpDiscovery config_;
  std::string name_;
  std::optional<http::HttpClient> client_;
  Finding last_;
};

}  // namespace

std::unique_ptr<Provider> MakeHttpProvider(HttpDiscovery config) {
  return std::make_unique<HttpProvider>(std::move(config));
}

}  // namespace gapless::child
