#include "child-svc/scrape_config/discovery_keys.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/http_keys.h"
#include "child-svc/scrape_config/kubernetes_keys.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/status.h"
#include "common/http/client/url.h"

namespace gapless::child {
namespace {

Millis ReadRefreshInterval(YamlKeys& keys, Millis absent) {
  const YamlValue value = keys["refresh_interval"];
  const Millis interval = value.Duration(absent);
  if (interval == Millis(0)) value.Fail("refresh_interval must be above 0");
  return interval;
}

DiscoveryConfig ReadFileDiscovery(const YamlValue& section) {
  static constexpr std::array kEndings = {".json", ".yml", ".yaml", ".JSON", ".YML", ".YAML"};
  YamlKeys keys(section);
  FileDiscovery config;
  config.refresh_interval = ReadRefreshInterval(keys, config.refresh_interval);
  for (const YamlValue& item : keys["files"].Items()) {
    const std::string& pattern = config.files.emplace_back(item.PathPattern());
    if (std::ranges::none_of(kEndings, [&](const char* end) { return pattern.ends_with(end); })) {
      item.Fail("a file of targets must end in .json, .yml or .yaml");
    }
  }
  keys.RefuseOthers();
  if (config.files.empty()) section.Fail("file_sd_configs needs files");
  return config;
}

DnsType ReadDnsType(const YamlValue& value) {
  using enum DnsType;
  const std::string text = absl::AsciiStrToUpper(value.Text("SRV"));
  for (const auto& [name, type] :
       {std::pair{"SRV", kSrv}, {"A", kA}, {"AAAA", kAaaa}, {"MX", kMx}, {"NS", kNs}}) {
    if (text == name) return type;
  }
  value.Fail("expected the type SRV, A, AAAA, MX or NS");
  return kSrv;
}

DiscoveryConfig ReadDnsDiscovery(const YamlValue& section) {
  YamlKeys keys(section);
  DnsDiscovery config{.names = keys["names"].Texts(), .type = ReadDnsType(keys["type"])};
  config.refresh_interval = ReadRefreshInterval(keys, config.refresh_interval);
  const uint64_t port = keys["port"].Count();
  keys.RefuseOthers();
  if (config.names.empty()) section.Fail("dns_sd_configs needs names");
  if (config.type == DnsType::kSrv) return config;
  if (port == 0 || port > std::numeric_limits<uint16_t>::max()) {
    section.Fail("each type but SRV needs a port from 1 to 65535");
  }
  config.port = static_cast<uint16_t>(port);
  return config;
}

DiscoveryConfig ReadHttpDiscovery(const YamlValue& section) {
  YamlKeys keys(section);
  const YamlValue url = keys["url"];
  HttpDiscovery config{.url = url.Text(), .http = ReadHttpKeys(keys)};
  config.refresh_interval = ReadRefreshInterval(keys, config.refresh_interval);
  keys.RefuseOthers();
  if (const absl::Status status = http::Url::Parse(config.url).status(); !status.ok()) {
    url.Fail(absl::StrCat("the url of http_sd_configs: ", status.message()));
  }
  return config;
}

struct Mechanism {
  std::string_view key;
  DiscoveryConfig (*read)(const YamlValue& section);
};

constexpr auto kMechanisms =
    std::to_array<Mechanism>({{"file_sd_configs", ReadFileDiscovery},
                              {"dns_sd_configs", ReadDnsDiscovery},
                              {"http_sd_configs", ReadHttpDiscovery},
                              {"kubernetes_sd_configs", ReadKubernetesDiscovery}});

}  // namespace

std::vector<DiscoveryConfig> ReadDiscoveryKeys(const YamlValue& job, YamlKeys& keys) {
  std::vector<DiscoveryConfig> configs;
  if (StaticDiscovery fixed{ReadTargetGroups(keys["static_configs"])}; !fixed.groups.empty()) {
    configs.emplace_back(std::move(fixed));
  }
  for (const YamlValue& entry : job.Entries()) {
    const auto* mechanism = std::ranges::find(kMechanisms, entry.key(), &Mechanism::key);
    if (mechanism != kMechanisms.end()) {
      for (const YamlValue& section : keys[entry.key()].Items()) {
        configs.push_back(mechanism->read(section));
      }
    } else if (entry.key().ends_with("_sd_configs")) {
      keys.Unsupported(entry.key());
    }
  }
  return configs;
}

}  // namespace gapless::child
