#include "common/kubernetes/parser.h"

#include <simdjson.h>

#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::kubernetes {
namespace {

// Of one page or event. A few bytes of JSON, such as "{},", can make a struct of hundreds.
constexpr size_t kMaxKeptBytes = size_t{64} << 20;
// The largest struct that an item of a list becomes.
constexpr size_t kItemBytes = sizeof(Endpoint);

// A value that may be absent. It adds the size of all that is taken from it to `kept`, and its
// lists end early once that has passed the limit.
class Json {
 public:
  Json(simdjson::simdjson_result<simdjson::dom::element> value, size_t& kept)
      : value_(std::move(value)), kept_(&kept) {}

  Json operator[](std::string_view key) const { return {value_[key], *kept_}; }
  size_t kept() const { return *kept_; }

  std::string_view View() const { return As<std::string_view>().value_or(""); }
  std::string Text() const {
    *kept_ += View().size();
    return std::string(View());
  }
  std::optional<bool> Bool() const { return As<bool>(); }
  uint16_t Number() const {
    const uint64_t number = As<uint64_t>().value_or(0);
    return number > UINT16_MAX ? 0 : static_cast<uint16_t>(number);
  }

  std::vector<Json> Items() const {
    std::vector<Json> items;
    const auto array = As<simdjson::dom::array>();
    if (!array) return items;
    for (simdjson::dom::element item : *array) {
      if (!Keep(kItemBytes)) break;
      items.emplace_back(simdjson::dom::element(item), *kept_);
    }
    return items;
  }

  void AppendTexts(std::vector<std::string>& texts) const {
    for (const Json& item : Items()) texts.push_back(item.Text());
  }

  TextPairs Entries() const {
    TextPairs pairs;
    const auto object = As<simdjson::dom::object>();
    if (!object) return pairs;
    for (const simdjson::dom::key_value_pair entry : *object) {
      if (!Keep(sizeof(TextPairs::value_type) + entry.key.size())) break;
      pairs.emplace_back(entry.key, Json(simdjson::dom::element(entry.value), *kept_).Text());
    }
    return pairs;
  }

  // Two fields of each item of a list.
  TextPairs Pairs(std::string_view first, std::string_view second) const {
    TextPairs pairs;
    for (const Json& item : Items()) pairs.emplace_back(item[first].Text(), item[second].Text());
    return pairs;
  }

 private:
  // False once the limit is passed.
  bool Keep(size_t bytes) const {
    *kept_ += bytes;
    return *kept_ <= kMaxKeptBytes;
  }

  template <typename T>
  std::optional<T> As() const {
    T value{};
    return value_.get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
  }

  simdjson::simdjson_result<simdjson::dom::element> value_;
  size_t* kept_;
};

Reference ReadReference(const Json& json) {
  return {json["kind"].Text(), json["namespace"].Text(), json["name"].Text()};
}

Metadata ReadMetadata(const Json& json) {
  Metadata metadata{json["namespace"].Text(), json["name"].Text(), json["uid"].Text(),
                    json["labels"].Entries(), json["annotations"].Entries()};
  for (const Json& owner : json["ownerReferences"].Items()) {
    if (owner["controller"].Bool() != true) continue;
    metadata.controller = ReadReference(owner);
    break;
  }
  return metadata;
}

std::vector<Port> ReadPorts(const Json& list, std::string_view number = "port") {
  std::vector<Port> ports;
  for (const Json& port : list.Items()) {
    ports.push_back({port["name"].Text(), port[number].Number(), port["protocol"].Text(),
                     port["appProtocol"].Text()});
  }
  return ports;
}

void ReadContainers(const Json& list, const Json& statuses, bool is_init, Pod& pod) {
  std::map<std::string_view, Json> ids;
  for (const Json& status : statuses.Items())
    ids.emplace(status["name"].View(), status["containerID"]);
  for (const Json& container : list.Items()) {
    const auto id = ids.extract(container["name"].View());
    pod.containers.push_back({container["name"].Text(), container["image"].Text(),
                              id.empty() ? "" : id.mapped().Text(), is_init,
                              ReadPorts(container["ports"], "containerPort")});
  }
}

Pod ReadPod(const Json& spec, const Json& status) {
  Pod pod{status["podIP"].Text(), status["hostIP"].Text(), spec["nodeName"].Text(),
          status["phase"].Text()};
  for (const Json& condition : status["conditions"].Items()) {
    if (condition["type"].View() == "Ready") pod.ready = condition["status"].Text();
  }
  ReadContainers(spec["containers"], status["containerStatuses"], /*is_init=*/false, pod);
  ReadContainers(spec["initContainers"], status["initContainerStatuses"], /*is_init=*/true, pod);
  return pod;
}

Node ReadNode(const Json& spec, const Json& status) {
  return {spec["providerID"].Text(), status["daemonEndpoints"]["kubeletEndpoint"]["Port"].Number(),
          status["conditions"].Pairs("type", "status"),
          status["addresses"].Pairs("type", "address")};
}

Service ReadService(const Json& spec, const Json& status) {
  Service service{.type = spec["type"].Text(),
                  .cluster_ip = spec["clusterIP"].Text(),
                  .external_name = spec["externalName"].Text(),
                  .ports = ReadPorts(spec["ports"])};
  for (const Json& ingress : status["loadBalancer"]["ingress"].Items()) {
    if (!ingress["ip"].View().empty()) service.balancer_ips.push_back(ingress["ip"].Text());
  }
  if (service.balancer_ips.empty() && !spec["loadBalancerIP"].View().empty()) {
    service.balancer_ips.push_back(spec["loadBalancerIP"].Text());
  }
  if (spec["ipFamilyPolicy"].View().ends_with("DualStack")) {
    const std::vector<Json> families = spec["ipFamilies"].Items();
    if (!families.empty()) service.primary_family = families.front().Text();
  }
  return service;
}

Endpoint ReadEndpoint(const Json& json) {
  const Json conditions = json["conditions"];
  return {.hostname = json["hostname"].Text(),
          .node = json["nodeName"].Text(),
          .zone = json["zone"].Text(),
          .target = ReadReference(json["targetRef"]),
          .ready = conditions["ready"].Bool(),
          .serving = conditions["serving"].Bool(),
          .terminating = conditions["terminating"].Bool(),
          .topology = json["deprecatedTopology"].Entries()};
}

Endpoints ReadEndpoints(const Json& json) {
  Endpoints endpoints;
  for (const Json& item : json["subsets"].Items()) {
    Subset& subset = endpoints.subsets.emplace_back();
    subset.ports = ReadPorts(item["ports"]);
    for (const bool ready : {true, false}) {
      for (const Json& address : item[ready ? "addresses" : "notReadyAddresses"].Items()) {
        Endpoint& endpoint = subset.endpoints.emplace_back(ReadEndpoint(address));
        endpoint.addresses = {address["ip"].Text()};
        endpoint.ready = ready;
      }
    }
  }
  return endpoints;
}

Endpoints ReadEndpointSlice(const Json& json) {
  Endpoints slice{json["addressType"].Text()};
  Subset& subset = slice.subsets.emplace_back();
  subset.ports = ReadPorts(json["ports"]);
  for (const Json& item : json["endpoints"].Items()) {
    item["addresses"].AppendTexts(subset.endpoints.emplace_back(ReadEndpoint(item)).addresses);
  }
  return slice;
}

Ingress ReadIngress(const Json& spec) {
  Ingress ingress{spec["ingressClassName"].Text()};
  for (const Json& tls : spec["tls"].Items()) tls["hosts"].AppendTexts(ingress.tls_hosts);
  for (const Json& item : spec["rules"].Items()) {
    IngressRule& rule = ingress.rules.emplace_back();
    rule.host = item["host"].Text();
    for (const Json& path : item["http"]["paths"].Items())
      rule.paths.push_back(path["path"].Text());
  }
  return ingress;
}

decltype(Object::body) ReadBody(Kind kind, const Json& json) {
  switch (kind) {
    case Kind::kPod:
      return ReadPod(json["spec"], json["status"]);
    case Kind::kNode:
      return ReadNode(json["spec"], json["status"]);
    case Kind::kService:
      return ReadService(json["spec"], json["status"]);
    case Kind::kEndpoints:
      return ReadEndpoints(json);
    case Kind::kEndpointSlice:
      return ReadEndpointSlice(json);
    case Kind::kIngress:
      return ReadIngress(json["spec"]);
    default:
      return std::monostate();
  }
}

absl::Status CheckKeptBytes(const Json& json) {
  if (json.kept() <= kMaxKeptBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the objects of one answer take more than the limit of ", kMaxKeptBytes >> 20, "MiB"));
}

absl::StatusOr<Object> ReadObject(Kind kind, const Json& json) {
  const size_t before = json.kept();
  Object object{ReadMetadata(json["metadata"]), ReadBody(kind, json)};
  object.bytes = sizeof(Object) + json.kept() - before;
  GAPLESS_RETURN_IF_ERROR(CheckKeptBytes(json));
  if (object.metadata.name.empty()) return absl::InvalidArgumentError("an object has no name");
  return object;
}

absl::StatusOr<std::string> ReadVersion(const Json& json) {
  std::string version = json["metadata"]["resourceVersion"].Text();
  if (version.empty()) return absl::InvalidArgumentError("the answer has no resourceVersion");
  return version;
}

// The parser's buffers are many times as large as the text, so none outlives its document.
class Document {
 public:
  absl::StatusOr<Json> Parse(std::string_view text) {
    const simdjson::padded_string padded(text);
    const simdjson::simdjson_result<simdjson::dom::element> root = parser_.parse(padded);
    if (root.error() == simdjson::SUCCESS) return Json(root, kept_);
    return absl::InvalidArgumentError(
        absl::StrCat("the answer is not valid JSON: ", simdjson::error_message(root.error())));
  }

 private:
  simdjson::dom::parser parser_;
  size_t kept_ = 0;
};

}  // namespace

absl::StatusOr<Page> ParsePage(Kind kind, std::string_view json) {
  Document document;
  GAPLESS_ASSIGN_OR_RETURN(const Json root, document.Parse(json));
  // Anything else would read as an empty list, and so drop every object.
  if (!root["kind"].View().ends_with("List")) {
    return absl::InvalidArgumentError("the answer is not a list of Kubernetes's API");
  }
  Page page{.next = root["metadata"]["continue"].Text()};
  GAPLESS_ASSIGN_OR_RETURN(page.version, ReadVersion(root));
  for (const Json& item : root["items"].Items()) {
    GAPLESS_ASSIGN_OR_RETURN(Object object, ReadObject(kind, item));
    page.objects.push_back(std::move(object));
  }
  GAPLESS_RETURN_IF_ERROR(CheckKeptBytes(root));
  return page;
}

absl::StatusOr<WatchEvent> ParseWatchEvent(Kind kind, std::string_view json) {
  using enum WatchEvent::Type;
  Document document;
  GAPLESS_ASSIGN_OR_RETURN(const Json root, document.Parse(json));
  const std::string_view type = root["type"].View();
  const Json object = root["object"];
  if (type == "ERROR") {
    return WatchEvent{.type = kError, .error = {object["code"].Number(), object["message"].Text()}};
  }
  WatchEvent event{.type = kBookmark};
  if (type == "ADDED" || type == "MODIFIED" || type == "DELETED") {
    event.type = type == "DELETED" ? kDelete : kPut;
    GAPLESS_ASSIGN_OR_RETURN(event.object, ReadObject(kind, object));
  } else if (type != "BOOKMARK") {
    return absl::InvalidArgumentError("an event has the unknown type " + Quoted(type));
  }
  GAPLESS_ASSIGN_OR_RETURN(event.version, ReadVersion(object));
  return event;
}

std::string ParseErrorMessage(std::string_view json) {
  Document document;
  const absl::StatusOr<Json> root = document.Parse(json);
  return root.ok() ? (*root)["message"].Text() : "";
}

}  // namespace gapless::kubernetes
