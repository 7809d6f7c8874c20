#include "child-svc/discovery/kubernetes_provider.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "child-svc/discovery/kubernetes_targets.h"
#include "child-svc/scrape_config/endpoint.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kubernetes/in_cluster.h"
#include "common/kubernetes/watcher.h"

namespace gapless::child {
namespace {

// Each change has all of a job's targets relabelled, so the more there are, the longer changes
// gather.
constexpr Millis kLeastGathering{250};
constexpr Millis kGatheringPerTarget{1};
constexpr Millis kLongestGathering = std::chrono::seconds(5);

// The role's own kind, and only those others that its labels need: each takes an RBAC rule.
std::vector<kubernetes::Kind> WatchedKinds(const KubernetesDiscovery& config) {
  using enum kubernetes::Kind;
  const AttachedMetadata& attached = config.attach_metadata;
  const bool has_endpoints = config.role == kEndpoints || config.role == kEndpointSlice;
  const bool has_pods = has_endpoints || config.role == kPod;
  std::vector kinds{config.role};
  if (has_endpoints) kinds.insert(kinds.end(), {kService, kPod});
  if (has_pods && attached.node) kinds.push_back(kNode);
  if (has_pods && attached.deployment) kinds.push_back(kReplicaSet);
  if (has_pods && attached.cronjob) kinds.push_back(kJob);
  if (config.role != kNode && attached.namespace_labels) kinds.push_back(kNamespace);
  return kinds;
}

bool IsInNamespaces(kubernetes::Kind kind) {
  return kind != kubernetes::Kind::kNode && kind != kubernetes::Kind::kNamespace;
}

// "" stands for all.
absl::StatusOr<std::set<std::string>> WatchedNamespaces(const KubernetesDiscovery& config) {
  std::set<std::string> names = config.namespaces;
  if (!IsInNamespaces(config.role) || names.contains("")) return std::set<std::string>{""};
  if (config.own_namespace) {
    GAPLESS_ASSIGN_OR_RETURN(std::string own, kubernetes::OwnNamespace());
    names.insert(std::move(own));
  }
  if (names.empty()) names.emplace();
  return names;
}

// The watchers have threads of their own, so a refresh only reads what they have.
class KubernetesProvider : public Provider {
 public:
  explicit KubernetesProvider(KubernetesDiscovery config) : config_(std::move(config)) {
    if (const absl::Status status = StartWatchers(); !status.ok()) {
      last_.errors = {absl::StrCat("kubernetes_sd_configs: ", status.message())};
    }
  }

  Finding Refresh() override {
    uint64_t changes = 0;
    for (const auto& [scope, watcher] : watchers_) changes += watcher.changes();
    if (std::exchange(changes_, changes) != changes) Rebuild();
    return last_;
  }

  Millis interval() const override {
    return std::min(kLeastGathering + kGatheringPerTarget * static_cast<int64_t>(targets_),
                    kLongestGathering);
  }
  bool is_remote() const override { return false; }

 private:
  using Scope = std::pair<kubernetes::Kind, std::string>;  // With its namespace.
  using Groups = std::map<kubernetes::Objects::key_type, std::shared_ptr<const TargetGroup>>;

  absl::Status StartWatchers() {
    GAPLESS_ASSIGN_OR_RETURN(const http::HttpEndpoint server,
                             config_.api_server.empty()
                                 ? kubernetes::InClusterServer()
                                 : EndpointOf(config_.http, config_.api_server));
    GAPLESS_ASSIGN_OR_RETURN(const std::set<std::string> namespaces, WatchedNamespaces(config_));
    for (const kubernetes::Kind kind : WatchedKinds(config_)) {
      const auto found = config_.selectors.find(kind);
      const KubernetesSelector selector =
          found == config_.selectors.end() ? KubernetesSelector() : found->second;
      for (const std::string& name : namespaces) {
        const Scope scope(kind, IsInNamespaces(kind) ? name : "");
        watchers_.try_emplace(
            scope, server,
            kubernetes::Selection{kind, scope.second, selector.label, selector.field});
      }
    }
    last_.is_pending = true;
    return absl::OkStatus();
  }

  void Rebuild() {
    KubernetesObjects known;
    std::set<std::string> unlisted;  // Namespaces of which a kind is missing.
    last_.errors.clear();
    last_.is_pending = false;
    for (const auto& [scope, watcher] : watchers_) {
      kubernetes::Watcher::Answer answer = watcher.Read();
      if (answer.objects) {
        known[scope.first].merge(*answer.objects);
      } else {
        unlisted.insert(scope.second);
        last_.is_pending |= answer.fault.empty();
      }
      if (!answer.fault.empty()) last_.errors.push_back(std::move(answer.fault));
    }
    // Targets that lack some of their labels would start the wrong series.
    kubernetes::Objects& own = known[config_.role];
    std::erase_if(own, [&](const auto& entry) {
      return unlisted.contains("") || unlisted.contains(entry.first.first);
    });
    MakeGroups(own, known);
  }

  static std::string Limits() {
    return absl::StrCat("the limit is ", kMaxListedTargets, " targets, with ", kMaxListedLabels,
                        " labels or ", FormatSize(kMaxListedLabelBytes), " together");
  }

  bool IsPastLimitsAlone(const kubernetes::Object& object, const KubernetesObjects& known) const {
    TargetBudget budget;
    KubernetesTargets(object, config_, known, budget);
    return budget.is_spent();
  }

  void MakeGroups(const kubernetes::Objects& own, const KubernetesObjects& known) {
    Groups groups;
    TargetBudget budget;
    for (const auto& [key, object] : own) {
      const TargetBudget before = budget;
      TargetGroup group = KubernetesTargets(*object, config_, known, budget);
      // Whoever may make one object must not end the discovery of all others.
      if (budget.is_spent() && IsPastLimitsAlone(*object, known)) {
        last_.errors.push_back(
            absl::StrCat("kubernetes_sd_configs: ", Quoted(key.first + "/" + key.second),
                         " is left out, since ", Limits()));
        budget = before;
        continue;
      }
      if (budget.is_spent()) {
        last_.errors.push_back(absl::StrCat("kubernetes_sd_configs: ", Limits(), ": select fewer"));
        targets_ = budget.targets();
        return;
      }
      if (group.targets.empty()) continue;
      // A group that has not changed keeps its address, and so is held once and compares quickly.
      const auto former = groups_.find(key);
      groups[key] = former != groups_.end() && *former->second == group
                        ? former->second
                        : std::make_shared<const TargetGroup>(std::move(group));
    }
    groups_ = std::move(groups);
    targets_ = budget.targets();
    last_.groups.clear();
    for (const auto& [key, group] : groups_) last_.groups.push_back(group);
  }

  const KubernetesDiscovery config_;
  std::map<Scope, kubernetes::Watcher> watchers_;
  uint64_t changes_ = 0;
  Groups groups_;
  size_t targets_ = 0;
  Finding last_;
};

}  // namespace

std::unique_ptr<Provider> MakeKubernetesProvider(KubernetesDiscovery config) {
  return std::make_unique<KubernetesProvider>(std::move(config));
}

}  // namespace gapless::child
