#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "child-svc/scrape_config/config.h"
#include "common/kubernetes/objects.h"

namespace gapless::child {

// The objects that are known, of the role's own kind and of those that lend it labels.
using KubernetesObjects = std::map<kubernetes::Kind, kubernetes::Objects>;

// Counts targets as they are made, since a small object can give very many. The limits are those of
// a list of targets.
class TargetBudget {
 public:
  // Adds `target` to `group`, whose own labels are complete, unless that passes a limit.
  void Add(LabelMap target, TargetGroup& group);
  bool is_spent() const;
  size_t targets() const { return targets_; }

 private:
  size_t targets_ = 0;
  size_t labels_ = 0;
  uint64_t bytes_ = 0;
};

// The targets of `object`, which is of the kind `config.role`, with Prometheus's labels. They are
// not all there if `budget` is spent afterwards.
TargetGroup KubernetesTargets(const kubernetes::Object& object, const KubernetesDiscovery& config,
                              const KubernetesObjects& known, TargetBudget& budget);

}  // namespace gapless::child
