#include "child-svc/scrape_loading.h"

#include <utility>
#include <variant>

#include "child-svc/scrape_config/endpoint.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/http/client/request_headers.h"
#include "common/server/file_checks.h"

namespace gapless::child {
namespace {

void CheckJobFiles(const std::string& owner, const HttpSettings& settings,
                   server::Loading& loading) {
  const http::HttpEndpoint endpoint = EndpointOf(settings, "https://localhost").value();
  server::CheckEndpointFiles(owner, endpoint, loading);
  for (const absl::Status& read :
       {http::PrivateHeaders(endpoint).status(), http::ProxyHeaders(endpoint).status()}) {
    if (!read.ok()) loading.Note({read.code(), absl::StrCat(owner, ": ", read.message())});
  }
}

}  // namespace

ScrapePlan LoadScrapePlan(const std::vector<ScrapeTarget>& targets, const std::string& config_file,
                          server::Loading& loading) {
  if (config_file.empty()) return {targets};
  absl::StatusOr<LoadedScrapeConfig> loaded = LoadScrapeConfig(config_file);
  if (!loading.Note(loaded.status())) return {};
  for (const std::string& notice : loaded->notices) {
    LogWarn("a note on --scrape-config", {{"reason", notice}});
  }
  for (const ScrapeJob& job : loaded->config.jobs) {
    if (!loading.is_check()) break;
    CheckJobFiles("job " + Quoted(job.name), job.http, loading);
    for (const DiscoveryConfig& source : job.discovery) {
      if (const auto* cluster = std::get_if<KubernetesDiscovery>(&source)) {
        CheckJobFiles("the api_server of job " + Quoted(job.name), cluster->http, loading);
      }
    }
  }
  return {targets, std::move(loaded->config)};
}

}  // namespace gapless::child
