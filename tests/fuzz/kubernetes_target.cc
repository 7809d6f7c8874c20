#include <memory>
#include <string_view>

#include "child-svc/discovery/kubernetes_targets.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kubernetes/parser.h"
#include "common/model/series_name.h"
#include "parent-svc/discovery/kubernetes_service.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

// The input as a page and as an event.
kubernetes::Objects KubernetesObjectsIn(kubernetes::Kind kind, std::string_view input) {
  kubernetes::Page page = ParsePage(kind, input).value_or(kubernetes::Page());
  if (const auto event = ParseWatchEvent(kind, input); !event.ok()) {
    GAPLESS_CHECK(IsValidUtf8(MessageOf(event.status())));
  } else if (event->type == kubernetes::WatchEvent::Type::kPut) {
    page.objects.push_back(event->object);
  }
  kubernetes::Objects objects;
  for (const kubernetes::Object& object : page.objects) {
    GAPLESS_CHECK(!object.metadata.name.empty());
    objects[{object.metadata.namespace_name, object.metadata.name}] =
        std::make_shared<kubernetes::Object>(object);
  }
  return objects;
}

}  // namespace

// An answer of the API server, read as each kind of object, and all that is made from those.
void FuzzKubernetes(std::string_view input) {
  using enum kubernetes::Kind;
  GAPLESS_CHECK(IsValidUtf8(kubernetes::ParseErrorMessage(input)));
  child::KubernetesObjects known;
  for (const auto kind : {kPod, kNode, kService, kEndpoints, kEndpointSlice, kIngress, kNamespace,
                          kReplicaSet, kJob}) {
    known[kind] = KubernetesObjectsIn(kind, input);
  }
  child::TargetBudget budget;
  for (const auto& [kind, objects] : known) {
    for (const auto& [key, object] : objects) {
      for (const child::LabelMap& target :
           KubernetesTargets(*object, {.role = kind}, known, budget).targets) {
        GAPLESS_CHECK(target.contains(child::kAddressLabel));
        for (const auto& [name, value] : target)
          GAPLESS_CHECK(IsValidUtf8(name) && IsValidUtf8(value));
      }
    }
  }
  const discovery::Finding found =
      discovery::FindChildren(known[kEndpointSlice], {"n", "s", "grpc"}, "{node}");
  GAPLESS_CHECK(IsValidUtf8(found.fault));
  for (const auto& [address, name] : found.addresses.value_or(discovery::NamedAddresses())) {
    GAPLESS_CHECK(address.port != 0 && CheckNodeName(name).ok());
  }
}

}  // namespace gapless
