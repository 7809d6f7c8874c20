#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

// The fields of Kubernetes's objects that discovery reads. All others are dropped when an object is
// parsed, so they take no memory and a change to them is no change. An absent text is empty, and an
// absent port is 0.
namespace gapless::kubernetes {

enum class Kind : uint8_t {
  kPod,
  kNode,
  kService,
  kEndpoints,
  kEndpointSlice,
  kIngress,
  // Of these, only the metadata is kept.
  kNamespace,
  kReplicaSet,
  kJob,
};

// The label by which an EndpointSlice names its Service.
inline constexpr const char* kServiceNameLabel = "kubernetes.io/service-name";

using TextPairs = std::vector<std::pair<std::string, std::string>>;

struct Reference {
  std::string kind;
  std::string namespace_name;
  std::string name;

  friend bool operator==(const Reference&, const Reference&) = default;
};

struct Metadata {
  std::string namespace_name;
  std::string name;
  std::string uid;
  TextPairs labels;
  TextPairs annotations;
  Reference controller;

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

struct Port {
  std::string name;
  uint16_t number = 0;
  std::string protocol;
  std::string app_protocol;

  friend bool operator==(const Port&, const Port&) = default;
};

struct Container {
  std::string name;
  std::string image;
  std::string id;
  bool is_init = false;
  std::vector<Port> ports;

  friend bool operator==(const Container&, const Container&) = default;
};

struct Pod {
  std::string ip;
  std::string host_ip;
  std::string node;
  std::string phase;
  std::string ready;                  // The status of that condition, such as "True".
  std::vector<Container> containers;  // The init containers come last.

  friend bool operator==(const Pod&, const Pod&) = default;
};

struct Node {
  std::string provider_id;
  uint16_t kubelet_port = 0;
  TextPairs conditions;  // The type and the status.
  TextPairs addresses;   // The type and the address.

  friend bool operator==(const Node&, const Node&) = default;
};

struct Service {
  std::string type;
  std::string cluster_ip;
  std::string external_name;
  std::vector<std::string> balancer_ips;  // Those in its status, or else the one that it asks for.
  std::string primary_family;             // "IPv4" or "IPv6", if it may have both.
  std::vector<Port> ports;

  friend bool operator==(const Service&, const Service&) = default;
};

struct Endpoint {
  std::vector<std::string> addresses;
  std::string hostname;
  std::string node;
  std::string zone;
  Reference target;
  std::optional<bool> ready;
  std::optional<bool> serving;
  std::optional<bool> terminating;
  TextPairs topology;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

// Each of the endpoints has each of the ports.
struct Subset {
  std::vector<Endpoint> endpoints;
  std::vector<Port> ports;

  friend bool operator==(const Subset&, const Subset&) = default;
};

// An Endpoints object, or an EndpointSlice, which has one subset.
struct Endpoints {
  std::string address_type;
  std::vector<Subset> subsets;

  friend bool operator==(const Endpoints&, const Endpoints&) = default;
};

struct IngressRule {
  std::string host;
  std::vector<std::string> paths;

  friend bool operator==(const IngressRule&, const IngressRule&) = default;
};

struct Ingress {
  std::string class_name;
  std::vector<std::string> tls_hosts;
  std::vector<IngressRule> rules;

  friend bool operator==(const Ingress&, const Ingress&) = default;
};

struct Object {
  Metadata metadata;
  std::variant<std::monostate, Pod, Node, Service, Endpoints, Ingress> body;
  size_t bytes = 0;  // About how much memory it takes.

  friend bool operator==(const Object&, const Object&) = default;
};

// By their namespace, which is empty for a node or a namespace, and their name.
using Objects = std::map<std::pair<std::string, std::string>, std::shared_ptr<const Object>>;

}  // namespace gapless::kubernetes
