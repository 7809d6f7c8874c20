#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/kubernetes/selection.h"
#include "parent-svc/discovery/finding.h"

namespace gapless::discovery {

// A Service whose endpoints are children.
struct KubernetesService {
  std::string namespace_name;
  std::string name;
  std::string port;  // The pods' port by its number, or the Service's port by its name.

  // Reads NAMESPACE/SERVICE:PORT.
  static absl::StatusOr<KubernetesService> Parse(std::string_view text);
  std::string ToString() const;

  // Its EndpointSlices.
  kubernetes::Selection Slices() const;

  friend auto operator<=>(const KubernetesService&, const KubernetesService&) = default;
};

// Reads the text from which a child's name is made, in which {node} and {pod} are replaced.
absl::StatusOr<std::string> ParseNameTemplate(std::string_view text);

// One address for each endpoint, whether it is ready or not: a child hands over its data while its
// pod ends. An endpoint that has no name or no port is left out, and the fault says so.
Finding FindChildren(const kubernetes::Objects& slices, const KubernetesService& service,
                     const std::string& name_template);

}  // namespace gapless::discovery
