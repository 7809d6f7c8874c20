#include "child-svc/scrape_config/kubernetes_keys.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/http_keys.h"
#include "child-svc/scrape_config/variables.h"
#include "common/base/text.h"
#include "common/http/client/url.h"
#include "common/kubernetes/selection.h"

namespace gapless::child {
namespace {

// Each has a thread and a connection for each kind of object.
constexpr size_t kMaxNamespaces = 64;

kubernetes::Kind ReadRole(const YamlValue& value) {
  using enum kubernetes::Kind;
  for (const auto& [name, kind] : {std::pair{"pod", kPod},
                                   {"node", kNode},
                                   {"service", kService},
                                   {"endpoints", kEndpoints},
                                   {"endpointslice", kEndpointSlice},
                                   {"ingress", kIngress}}) {
    if (value.Text() == name) return kind;
  }
  value.Fail("expected the role pod, node, service, endpoints, endpointslice or ingress");
  return kPod;
}

void ReadNamespaces(const YamlValue& section, KubernetesDiscovery& config) {
  YamlKeys keys(section);
  config.own_namespace = keys["own_namespace"].Bool();
  for (const YamlValue& item : keys["names"].Items()) {
    const std::string name = item.Text();
    if (!name.empty() && !kubernetes::IsDnsLabel(name)) {
      item.Fail(Quoted(name) + " is not the name of a namespace");
    }
    config.namespaces.insert(name);
  }
  keys.RefuseOthers();
  if (config.namespaces.size() > kMaxNamespaces) {
    section.Fail(absl::StrCat("the limit is ", kMaxNamespaces, " namespaces"));
  }
  if (config.own_namespace && !config.api_server.empty()) {
    section.Fail("give either api_server or own_namespace");
  }
}

// An empty value would select other objects than were meant, such as the pods without a node.
std::string ReadSelectorText(const YamlValue& value, bool (*is_valid)(std::string_view)) {
  std::string text = WithVariables(value.Text(), [&](const std::string& name) {
    value.Fail(absl::StrCat("the environment variable ", Quoted(name), " is unset or empty"));
  });
  if (!is_valid(text)) {
    value.Fail(absl::StrCat(Quoted(text), " is not a ", ToAbsl(value.key()), " selector"));
  }
  return text;
}

bool MaySelect(kubernetes::Kind role, kubernetes::Kind selected) {
  using enum kubernetes::Kind;
  if (role == kEndpoints || role == kEndpointSlice) {
    return selected == role || selected == kPod || selected == kService;
  }
  return selected == role || (role == kPod && selected == kNode);
}

void ReadSelector(const YamlValue& section, KubernetesDiscovery& config) {
  YamlKeys keys(section);
  const YamlValue role = keys["role"];
  KubernetesSelector selector{ReadSelectorText(keys["label"], kubernetes::IsLabelSelector),
                              ReadSelectorText(keys["field"], kubernetes::IsFieldSelector)};
  keys.RefuseOthers();
  const kubernetes::Kind kind = ReadRole(role);
  if (!MaySelect(config.role, kind)) {
    role.Fail(
        absl::StrCat("this role of discovery takes no selector of the role ", Quoted(role.Text())));
  }
  if (!config.selectors.emplace(kind, std::move(selector)).second) {
    role.Fail("there is a selector of this role already");
  }
  if (kind != config.role && kind == kubernetes::Kind::kNode && !config.attach_metadata.node) {
    role.Notice("a selector of nodes has no effect on pods without node in attach_metadata");
  }
}

AttachedMetadata ReadAttachedMetadata(const YamlValue& section) {
  YamlKeys keys(section);
  const AttachedMetadata attached{keys["node"].Bool(), keys["namespace"].Bool(),
                                  keys["deployment"].Bool(), keys["job"].Bool(),
                                  keys["cronjob"].Bool()};
  keys.RefuseOthers();
  return attached;
}

}  // namespace

DiscoveryConfig ReadKubernetesDiscovery(const YamlValue& section) {
  YamlKeys keys(section);
  keys.Unsupported("kubeconfig_file");
  const YamlValue server = keys["api_server"];
  const YamlValue role = keys["role"];
  const YamlValue namespaces = keys["namespaces"];
  const YamlValue selectors = keys["selectors"];
  KubernetesDiscovery config{.api_server = server.Text(),
                             .http = ReadHttpKeys(keys),
                             .attach_metadata = ReadAttachedMetadata(keys["attach_metadata"])};
  keys.RefuseOthers();
  config.role = ReadRole(role);
  ReadNamespaces(namespaces, config);
  for (const YamlValue& selector : selectors.Items()) ReadSelector(selector, config);
  if (config.api_server.empty()) {
    if (config.http != HttpSettings()) section.Fail("the keys of an HTTP client need api_server");
  } else if (const absl::Status status = http::Url::Parse(config.api_server).status();
             !status.ok()) {
    server.Fail(absl::StrCat("the api_server of kubernetes_sd_configs: ", status.message()));
  }
  return config;
}

}  // namespace gapless::child
