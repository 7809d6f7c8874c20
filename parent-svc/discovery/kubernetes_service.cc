#include "parent-svc/discovery/kubernetes_service.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/flags/flag_types.h"
#include "common/model/series_name.h"

namespace gapless::discovery {
namespace {

struct SliceEntry {
  const kubernetes::Endpoints* slice;
  const kubernetes::Subset* subset;
  const kubernetes::Endpoint* endpoint;
};

// 0 for anything but a port's number.
uint16_t PortNumber(const std::string& text) {
  uint32_t number = 0;
  return absl::SimpleAtoi(text, &number) && number <= UINT16_MAX ? static_cast<uint16_t>(number)
                                                                 : 0;
}

// Where entries compete, the first wins. A pod that ends may have lost its address to a new one,
// and a pod of a dual-stack Service is in a slice of each family.
std::vector<SliceEntry> EntriesByPreference(const kubernetes::Objects& slices) {
  std::vector<SliceEntry> entries;
  for (const auto& [key, object] : slices) {
    const auto& slice = std::get<kubernetes::Endpoints>(object->body);
    for (const kubernetes::Subset& subset : slice.subsets) {
      for (const kubernetes::Endpoint& endpoint : subset.endpoints) {
        if (!endpoint.addresses.empty()) entries.push_back({&slice, &subset, &endpoint});
      }
    }
  }
  std::ranges::stable_sort(entries, {}, [](const SliceEntry& entry) {
    return std::pair(entry.slice->address_type == "IPv6", entry.endpoint->terminating == true);
  });
  return entries;
}

absl::StatusOr<HostPort> AddressOf(const SliceEntry& entry, const std::string& port) {
  uint16_t number = PortNumber(port);
  if (number == 0) {
    const auto named = std::ranges::find(entry.subset->ports, port, &kubernetes::Port::name);
    if (named == entry.subset->ports.end()) {
      return absl::NotFoundError("it has no port " + Quoted(port));
    }
    number = named->number;
  }
  // An endpoint's addresses all lead to the same pod.
  return flags::PeerAddressFlag().parse(
      HostPort{entry.endpoint->addresses.front(), number}.ToString());
}

std::string PodOf(const kubernetes::Endpoint& endpoint) {
  return endpoint.target.kind == "Pod" ? endpoint.target.name : "";
}

absl::StatusOr<std::string> ChildNameOf(const kubernetes::Endpoint& endpoint,
                                        const std::string& name_template) {
  if (endpoint.node.empty() && absl::StrContains(name_template, "{node}")) {
    return absl::NotFoundError("it has no nodeName for {node}");
  }
  if (PodOf(endpoint).empty() && absl::StrContains(name_template, "{pod}")) {
    return absl::NotFoundError("it has no pod for {pod}");
  }
  std::string name =
      absl::StrReplaceAll(name_template, {{"{node}", endpoint.node}, {"{pod}", PodOf(endpoint)}});
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(name));
  return name;
}

}  // namespace

absl::StatusOr<KubernetesService> KubernetesService::Parse(std::string_view text) {
  KubernetesService service;
  if (RE2::FullMatch(std::string(text), "(.*)/(.*):(.*)", &service.namespace_name, &service.name,
                     &service.port) &&
      kubernetes::IsDnsLabel(service.namespace_name) && kubernetes::IsDnsLabel(service.name) &&
      kubernetes::IsDnsLabel(service.port) &&
      (PortNumber(service.port) != 0 || std::ranges::any_of(service.port, absl::ascii_isalpha))) {
    return service;
  }
  return flags::Expected("NAMESPACE/SERVICE:PORT, such as gapless/gapless-child:7410", text);
}

std::string KubernetesService::ToString() const {
  return absl::StrCat(namespace_name, "/", name, ":", port);
}

kubernetes::Selection KubernetesService::Slices() const {
  return {kubernetes::Kind::kEndpointSlice, namespace_name,
          absl::StrCat(kubernetes::kServiceNameLabel, "=", name)};
}

absl::StatusOr<std::string> ParseNameTemplate(std::string_view text) {
  const std::string sample = absl::StrReplaceAll(ToAbsl(text), {{"{node}", "a"}, {"{pod}", "a"}});
  if (sample == text || sample.find_first_of("{}") != std::string::npos ||
      !CheckNodeName(sample).ok()) {
    return flags::Expected("a name with {node} or {pod} in it, and no other braces", text);
  }
  return std::string(text);
}

Finding FindChildren(const kubernetes::Objects& slices, const KubernetesService& service,
                     const std::string& name_template) {
  NamedAddresses addresses;
  std::set<std::string> pods_with_ipv4;
  std::string fault;
  for (const SliceEntry& entry : EntriesByPreference(slices)) {
    const std::string pod = PodOf(*entry.endpoint);
    if (entry.slice->address_type == "IPv6" && pods_with_ipv4.contains(pod)) continue;
    if (entry.slice->address_type == "IPv4" && !pod.empty()) pods_with_ipv4.insert(pod);
    const absl::StatusOr<HostPort> address = AddressOf(entry, service.port);
    const absl::StatusOr<std::string> name =
        address.ok() ? ChildNameOf(*entry.endpoint, name_template) : address.status();
    if (name.ok()) {
      addresses.emplace(*address, *name);
    } else if (fault.empty()) {
      fault = absl::StrCat("the endpoint ", Quoted(entry.endpoint->addresses.front()),
                           " is not dialled: ", name.status().message());
    }
  }
  if (addresses.size() > kMaxFoundAddresses) {
    return {.fault = absl::StrCat("the limit is ", kMaxFoundAddresses, " addresses")};
  }
  return {std::move(addresses), std::move(fault)};
}

}  // namespace gapless::discovery
