#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tests/support/trace.h"

// Series with the names and labels that a Kubernetes cluster gives them.
namespace gapless {

inline constexpr size_t kSeriesPerPod = 100;

// What cAdvisor, kube-state-metrics and the pod's own Go server say of a pod. The first two have a
// chart for all pods together, and the last has charts of its own.
std::vector<std::string> PodSeries(size_t pod);

// Deals the values of `steady` out to pods, of which 5% are replaced every 10 minutes.
Trace WithChurn(const Trace& steady);

// The pods from `first` on, each with two samples a minute apart that end at `end`. A sample's
// value is the number of its pod.
Trace BriefPods(size_t first, size_t count, Time end);

}  // namespace gapless
