#include "child-svc/discovery/kubernetes_targets.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/host_port.h"
#include "common/model/series_name.h"

namespace gapless::child {
namespace {

namespace k8s = kubernetes;

// Sets __meta_kubernetes_NAME. A label with an empty value is an absent one.
void SetMeta(LabelMap& labels, std::string name, std::string value) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  name.insert(0, "__meta_kubernetes_");
  if (value.empty()) {
    labels.erase(name);
  } else {
    labels[std::move(name)] = std::move(value);
  }
}

std::string FlagText(std::optional<bool> flag) {
  if (!flag) return "";
  return *flag ? "true" : "false";
}

void SetLabelsAndAnnotations(LabelMap& labels, const std::string& role,
                             const k8s::Metadata& metadata) {
  for (const auto& [sort, pairs] :
       {std::pair{"_label", &metadata.labels}, {"_annotation", &metadata.annotations}}) {
    for (const auto& [name, value] : *pairs) {
      SetMeta(labels, absl::StrCat(role, sort, "_", name), value);
      SetMeta(labels, absl::StrCat(role, sort, "present_", name), "true");
    }
  }
}

void SetMetadata(LabelMap& labels, const std::string& role, const k8s::Metadata& metadata) {
  SetMeta(labels, role + "_name", metadata.name);
  SetLabelsAndAnnotations(labels, role, metadata);
}

LabelMap TargetWithAddress(const std::string& host, std::optional<uint16_t> port = std::nullopt) {
  return {{std::string(kAddressLabel), port ? HostPort{host, *port}.ToString() : host}};
}

void SetContainer(LabelMap& labels, const k8s::Container& container, const k8s::Port* port) {
  SetMeta(labels, "pod_container_name", container.name);
  SetMeta(labels, "pod_container_image", container.image);
  SetMeta(labels, "pod_container_init", FlagText(container.is_init));
  if (port == nullptr) return;
  SetMeta(labels, "pod_container_port_name", port->name);
  SetMeta(labels, "pod_container_port_number", absl::StrCat(port->number));
  SetMeta(labels, "pod_container_port_protocol", port->protocol);
}

// A star stands for the host's first part.
bool CoversHost(std::string_view pattern, std::string_view host) {
  const size_t dot = host.find('.');
  return pattern == host ||
         (pattern.starts_with('*') && pattern.substr(1) == host.substr(std::min(dot, host.size())));
}

// Makes the group of one object.
class KubernetesGroup {
 public:
  KubernetesGroup(const k8s::Metadata& metadata, const KubernetesDiscovery& config,
                  const KubernetesObjects& known, TargetBudget& budget)
      : metadata_(metadata),
        is_slice_(config.role == k8s::Kind::kEndpointSlice),
        attached_(config.attach_metadata),
        known_(known),
        budget_(budget) {}

  TargetGroup Take() { return std::move(group_); }

  void operator()(const std::monostate& /*nothing*/) {}

  void operator()(const k8s::Pod& pod) {
    // This is how a selector of nodes chooses pods.
    if (pod.ip.empty() || (attached_.node && Find(k8s::Kind::kNode, "", pod.node) == nullptr))
      return;
    SetNamespace();
    SetPod(group_.labels, metadata_, pod);
    AttachNode(group_.labels, pod.node);
    for (const k8s::Container& container : pod.containers) {
      const auto add = [&](LabelMap target, const k8s::Port* port) {
        SetContainer(target, container, port);
        SetMeta(target, "pod_container_id", container.id);
        Add(std::move(target));
      };
      if (container.ports.empty()) add(TargetWithAddress(pod.ip), nullptr);
      for (const k8s::Port& port : container.ports)
        add(TargetWithAddress(pod.ip, port.number), &port);
    }
  }

  void operator()(const k8s::Node& node) {
    SetMetadata(group_.labels, "node", metadata_);
    SetMeta(group_.labels, "node_provider_id", node.provider_id);
    for (const auto& [type, status] : node.conditions) {
      SetMeta(group_.labels, "node_condition_" + absl::AsciiStrToLower(type),
              absl::AsciiStrToLower(status));
    }
    // The first of each type.
    const LabelMap addresses(node.addresses.begin(), node.addresses.end());
    for (const auto& [type, address] : addresses)
      SetMeta(group_.labels, "node_address_" + type, address);
    for (const char* type :
         {"InternalIP", "InternalDNS", "ExternalIP", "ExternalDNS", "LegacyHostIP", "Hostname"}) {
      const auto address = addresses.find(type);
      if (address == addresses.end()) continue;
      LabelMap target = TargetWithAddress(address->second, node.kubelet_port);
      target.emplace(kInstanceLabel, metadata_.name);
      return Add(std::move(target));
    }
  }

  void operator()(const k8s::Service& service) {
    SetNamespace();
    LabelMap& labels = group_.labels;
    SetMetadata(labels, "service", metadata_);
    SetMeta(labels, "service_type", service.type);
    if (service.type == "ExternalName") {
      SetMeta(labels, "service_external_name", service.external_name);
    } else {
      SetMeta(labels, "service_cluster_ip", service.cluster_ip);
    }
    if (service.type == "LoadBalancer") {
      SetMeta(labels, "service_loadbalancer_ip", absl::StrJoin(service.balancer_ips, ","));
    }
    for (const k8s::Port& port : service.ports) {
      LabelMap target = TargetWithAddress(
          absl::StrCat(metadata_.name, ".", metadata_.namespace_name, ".svc"), port.number);
      SetMeta(target, "service_port_name", port.name);
      SetMeta(target, "service_port_number", absl::StrCat(port.number));
      SetMeta(target, "service_port_protocol", port.protocol);
      Add(std::move(target));
    }
  }

  void operator()(const k8s::Endpoints& endpoints) {
    SetNamespace();
    SetMetadata(group_.labels, is_slice_ ? "endpointslice" : "endpoints", metadata_);
    if (is_slice_) SetMeta(group_.labels, "endpointslice_address_type", endpoints.address_type);
    if (const k8s::Object* service =
            Find(k8s::Kind::kService, metadata_.namespace_name, ServiceName())) {
      SetMetadata(group_.labels, "service", service->metadata);
      // A dual-stack Service has each pod in two slices.
      const std::string& family = std::get<k8s::Service>(service->body).primary_family;
      if (is_slice_ && !family.empty() && family != endpoints.address_type) return;
    }
    for (const k8s::Subset& subset : endpoints.subsets) {
      for (const k8s::Endpoint& endpoint : subset.endpoints) {
        for (const std::string& address : endpoint.addresses) {
          for (const k8s::Port& port : subset.ports) {
            if (budget_.is_spent()) return;
            AddEndpoint(endpoint, address, port);
          }
        }
      }
    }
    for (const auto& [name, served] : served_pods_) AddOtherPorts(served);
  }

  void operator()(const k8s::Ingress& ingress) {
    SetNamespace();
    SetMetadata(group_.labels, "ingress", metadata_);
    SetMeta(group_.labels, "ingress_class_name", ingress.class_name);
    for (const k8s::IngressRule& rule : ingress.rules) {
      const bool has_tls = std::ranges::any_of(ingress.tls_hosts, [&](const std::string& pattern) {
        return CoversHost(pattern, rule.host);
      });
      const auto add = [&](const std::string& path) {
        LabelMap target = TargetWithAddress(rule.host);
        SetMeta(target, "ingress_scheme", has_tls ? "https" : "http");
        SetMeta(target, "ingress_host", rule.host);
        SetMeta(target, "ingress_path", path.empty() ? "/" : path);
        Add(std::move(target));
      };
      if (rule.paths.empty()) add("");
      std::ranges::for_each(rule.paths, add);
    }
  }

 private:
  // A pod behind the endpoints, and those of its ports that they have.
  struct ServedPod {
    const k8s::Object* object = nullptr;
    std::set<uint16_t> ports;
  };

  void Add(LabelMap target) { budget_.Add(std::move(target), group_); }

  const k8s::Object* Find(k8s::Kind kind, const std::string& namespace_name,
                          const std::string& name) const {
    const auto objects = known_.find(kind);
    if (objects == known_.end()) return nullptr;
    const auto object = objects->second.find({namespace_name, name});
    return object == objects->second.end() ? nullptr : object->second.get();
  }

  std::string ServiceName() const {
    if (!is_slice_) return metadata_.name;
    for (const auto& [name, value] : metadata_.labels) {
      if (name == k8s::kServiceNameLabel) return value;
    }
    return "";
  }

  void SetNamespace() {
    SetMeta(group_.labels, "namespace", metadata_.namespace_name);
    if (const k8s::Object* object = Find(k8s::Kind::kNamespace, "", metadata_.namespace_name)) {
      SetLabelsAndAnnotations(group_.labels, "namespace", object->metadata);
    }
  }

  void AttachNode(LabelMap& labels, const std::string& name) const {
    if (const k8s::Object* node = Find(k8s::Kind::kNode, "", name)) {
      SetMetadata(labels, "node", node->metadata);
    }
  }

  void SetPod(LabelMap& labels, const k8s::Metadata& metadata, const k8s::Pod& pod) const {
    SetMetadata(labels, "pod", metadata);
    SetMeta(labels, "pod_uid", metadata.uid);
    SetMeta(labels, "pod_ip", pod.ip);
    SetMeta(labels, "pod_host_ip", pod.host_ip);
    SetMeta(labels, "pod_node_name", pod.node);
    SetMeta(labels, "pod_phase", pod.phase);
    SetMeta(labels, "pod_ready", pod.ready.empty() ? "unknown" : absl::AsciiStrToLower(pod.ready));
    const k8s::Reference& controller = metadata.controller;
    SetMeta(labels, "pod_controller_kind", controller.kind);
    SetMeta(labels, "pod_controller_name", controller.name);
    const auto set_controllers_owner = [&](k8s::Kind kind, const char* owner_kind,
                                           const char* label) {
      const k8s::Object* object = Find(kind, metadata.namespace_name, controller.name);
      if (object != nullptr && object->metadata.controller.kind == owner_kind) {
        SetMeta(labels, label, object->metadata.controller.name);
      }
    };
    if (controller.kind == "ReplicaSet") {
      set_controllers_owner(k8s::Kind::kReplicaSet, "Deployment", "pod_deployment_name");
    } else if (controller.kind == "Job") {
      if (attached_.job) SetMeta(labels, "pod_job_name", controller.name);
      set_controllers_owner(k8s::Kind::kJob, "CronJob", "pod_cronjob_name");
    }
  }

  void SetEndpoint(LabelMap& target, const k8s::Endpoint& endpoint, const k8s::Port& port) const {
    const std::string role = is_slice_ ? "endpointslice_" : "endpoint_";
    const std::string own = is_slice_ ? "endpointslice_endpoint_" : "endpoint_";
    SetMeta(target, role + "port_name", port.name);
    SetMeta(target, role + "port_protocol", port.protocol);
    SetMeta(target, role + "address_target_kind", endpoint.target.kind);
    SetMeta(target, role + "address_target_name", endpoint.target.name);
    SetMeta(target, own + "hostname", endpoint.hostname);
    SetMeta(target, own + "node_name", endpoint.node);
    if (!is_slice_) return SetMeta(target, own + "ready", FlagText(endpoint.ready));
    if (port.number != 0) SetMeta(target, role + "port", absl::StrCat(port.number));
    SetMeta(target, role + "port_app_protocol", port.app_protocol);
    SetMeta(target, own + "zone", endpoint.zone);
    SetMeta(target, own + "conditions_ready", FlagText(endpoint.ready));
    SetMeta(target, own + "conditions_serving", FlagText(endpoint.serving));
    SetMeta(target, own + "conditions_terminating", FlagText(endpoint.terminating));
    for (const auto& [name, value] : endpoint.topology) {
      SetMeta(target, absl::StrCat(own, "topology_", name), value);
      SetMeta(target, absl::StrCat(own, "topology_present_", name), "true");
    }
  }

  void AddEndpoint(const k8s::Endpoint& endpoint, const std::string& address,
                   const k8s::Port& port) {
    LabelMap target =
        port.number == 0 ? TargetWithAddress(address) : TargetWithAddress(address, port.number);
    SetEndpoint(target, endpoint, port);
    const k8s::Reference& reference = endpoint.target;
    const bool is_node = reference.kind == "Node" && (is_slice_ || endpoint.node.empty());
    AttachNode(target, is_node ? reference.name : endpoint.node);
    const k8s::Object* object =
        reference.kind == "Pod" ? Find(k8s::Kind::kPod, reference.namespace_name, reference.name)
                                : nullptr;
    if (object != nullptr) {
      const auto& pod = std::get<k8s::Pod>(object->body);
      SetPod(target, object->metadata, pod);
      for (const k8s::Container& container : pod.containers) {
        const auto same = std::ranges::find(container.ports, port.number, &k8s::Port::number);
        if (same == container.ports.end()) continue;
        SetContainer(target, container, &*same);
        SetMeta(target, "pod_container_port_protocol", port.protocol);
      }
      ServedPod& served = served_pods_[{reference.namespace_name, reference.name}];
      served.object = object;
      served.ports.insert(port.number);
    }
    Add(std::move(target));
  }

  void AddOtherPorts(const ServedPod& served) {
    const auto& pod = std::get<k8s::Pod>(served.object->body);
    if (pod.ip.empty()) return;
    for (const k8s::Container& container : pod.containers) {
      for (const k8s::Port& port : container.ports) {
        if (served.ports.contains(port.number) || budget_.is_spent()) continue;
        LabelMap target = TargetWithAddress(pod.ip, port.number);
        SetPod(target, served.object->metadata, pod);
        SetContainer(target, container, &port);
        Add(std::move(target));
      }
    }
  }

  const k8s::Metadata& metadata_;
  const bool is_slice_;
  const AttachedMetadata& attached_;
  const KubernetesObjects& known_;
  TargetBudget& budget_;
  TargetGroup group_;
  std::map<k8s::Objects::key_type, ServedPod> served_pods_;
};

}  // namespace

void TargetBudget::Add(LabelMap target, TargetGroup& group) {
  if (is_spent()) return;
  ++targets_;
  for (const LabelMap* labels : {&target, &group.labels}) {
    labels_ += labels->size();
    for (const auto& [name, value] : *labels) bytes_ += name.size() + value.size();
  }
  if (!is_spent()) group.targets.push_back(std::move(target));
}

bool TargetBudget::is_spent() const {
  return targets_ > kMaxListedTargets || labels_ > kMaxListedLabels ||
         bytes_ > kMaxListedLabelBytes;
}

TargetGroup KubernetesTargets(const kubernetes::Object& object, const KubernetesDiscovery& config,
                              const KubernetesObjects& known, TargetBudget& budget) {
  KubernetesGroup group(object.metadata, config, known, budget);
  std::visit(group, object.body);
  return group.Take();
}

}  // namespace gapless::child
