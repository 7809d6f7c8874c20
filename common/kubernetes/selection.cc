#include "common/kubernetes/selection.h"

#include <re2/re2.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "common/base/raw.h"
#include "common/http/client/url.h"

namespace gapless::kubernetes {
namespace {

struct Resource {
  std::string_view group;
  const char* name;
};

// In the order of Kind. All have the version v1.
constexpr auto kResources = std::to_array<Resource>({{"", "pods"},
                                                     {"", "nodes"},
                                                     {"", "services"},
                                                     {"", "endpoints"},
                                                     {"discovery.k8s.io", "endpointslices"},
                                                     {"networking.k8s.io", "ingresses"},
                                                     {"", "namespaces"},
                                                     {"apps", "replicasets"},
                                                     {"batch", "jobs"}});

std::string LabelSelectorPattern() {
  const std::string word = "[[:alnum:]](?:[-_.[:alnum:]]*[[:alnum:]])?";
  const std::string key = absl::StrCat(R"(\s*(?:)", word, "/)?", word);
  const std::string value = absl::StrCat(R"(\s*(?:)", word, R"()?\s*)");
  const std::string test =
      absl::StrCat(R"(\s*(?:==?|!=))", value, R"(|\s*[<>]\s*\d+|\s+(?:in|notin)\s*\()", value,
                   "(?:,", value, R"()*\))");
  const std::string requirement =
      absl::StrCat(R"((?:\s*!)", key, "|", key, "(?:", test, R"()?)\s*)");
  return absl::StrCat(R"(\s*|)", requirement, "(?:,", requirement, ")*");
}

}  // namespace

std::string Selection::Path() const {
  const auto& [group, name] = kResources.at(Raw(kind));
  return absl::StrCat(
      group.empty() ? "/api" : "/apis/" + std::string(group), "/v1/",
      namespace_name.empty() ? "" : "namespaces/" + http::PercentEscaped(namespace_name) + "/",
      name);
}

std::string Selection::ToString() const {
  return absl::StrCat(kResources.at(Raw(kind)).name,
                      namespace_name.empty() ? "" : " in the namespace ", namespace_name);
}

std::string Selection::NeededRule() const {
  const auto& [group, name] = kResources.at(Raw(kind));
  return absl::StrCat(namespace_name.empty() ? "a ClusterRole" : "a Role there",
                      " with apiGroups [\"", std::string(group), "\"], resources [", name,
                      "] and verbs [list, watch]");
}

bool IsLabelSelector(std::string_view text) {
  return RE2::FullMatch(std::string(text), LabelSelectorPattern());
}

bool IsFieldSelector(std::string_view text) {
  const std::string term = R"((?:[^,=]*==?(?:[^\\,=]|\\[\\,=])*)?)";
  return RE2::FullMatch(std::string(text), absl::StrCat(term, "(?:,", term, ")*"));
}

bool IsDnsLabel(std::string_view text) {
  return RE2::FullMatch(std::string(text), "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?");
}

}  // namespace gapless::kubernetes
