#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "child-svc/discovery/dns_answer.h"
#include "child-svc/scrape_config/config.h"
#include "child-svc/scrape_config/target_groups.h"
#include "child-svc/scrape_config/targets.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

void CheckResolved(const child::ScrapeJob& job, const child::TargetGroup& group) {
  const child::ResolvedGroup resolved = child::ResolveTargets(job, group);
  GAPLESS_CHECK(resolved.targets.size() + resolved.dropped.size() + resolved.errors.size() ==
                group.targets.size());
  for (const child::ResolvedTarget& target : resolved.targets) {
    GAPLESS_CHECK(Millis(0) < target.timeout && target.timeout <= target.interval);
    GAPLESS_CHECK(target.url.find_first_of(" \r\n#") == std::string::npos);
    GAPLESS_CHECK(target.labels.contains("instance"));
    for (const auto& [name, value] : target.labels) {
      GAPLESS_CHECK(!name.empty() && !name.starts_with("__") && IsValidUtf8(name));
      GAPLESS_CHECK(!value.empty() && IsValidUtf8(value));
    }
  }
}

}  // namespace

void FuzzScrapeConfig(std::string_view input) {
  // It would read whatever files of this machine the input names.
  if (input.find("scrape_config_files") != std::string_view::npos) return;
  const auto loaded = child::ParseScrapeConfig(input, "/absent/p.yml");
  if (!loaded.ok()) {
    GAPLESS_CHECK(MessageOf(loaded.status()).starts_with("/absent/p.yml:"));
    GAPLESS_CHECK(IsValidUtf8(MessageOf(loaded.status())));
    return;
  }
  // Otherwise each reload would look like a change.
  GAPLESS_CHECK(child::ParseScrapeConfig(input, "/absent/p.yml").value().config == loaded->config);
  for (const child::ScrapeJob& job : loaded->config.jobs) {
    GAPLESS_CHECK(!job.name.empty() && !job.protocols.empty() && job.timeout <= job.interval);
    for (const child::DiscoveryConfig& source : job.discovery) {
      const auto* fixed = std::get_if<child::StaticDiscovery>(&source);
      if (fixed == nullptr) continue;
      for (const child::TargetGroup& group : fixed->groups) CheckResolved(job, group);
    }
  }
}

void FuzzTargetList(std::string_view input) {
  for (const auto parse : {child::ParseJsonTargets, child::ParseYamlTargets}) {
    const auto groups = parse(input, "list");
    if (groups.ok()) {
      for (const child::TargetGroup& group : *groups) CheckResolved({.name = "j"}, group);
    } else {
      GAPLESS_CHECK(MessageOf(groups.status()).starts_with("list:"));
    }
  }
}

void FuzzDnsAnswer(std::string_view input) {
  using enum child::DnsType;
  for (const child::DnsType type : {kSrv, kA, kAaaa, kMx, kNs}) {
    const auto group = child::TargetsInAnswer(input, "name", {.type = type, .port = 9});
    if (group.ok()) CheckResolved({.name = "j"}, *group);
  }
}

}  // namespace gapless
