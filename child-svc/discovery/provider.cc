#include "child-svc/discovery/provider.h"

#include <algorithm>
#include <utility>

namespace gapless::child {

SharedGroups ShareGroups(std::vector<TargetGroup> groups, std::string_view label,
                         std::string_view origin) {
  SharedGroups shared;
  for (TargetGroup& group : groups) {
    group.labels[std::string(label)] = origin;
    shared.push_back(std::make_shared<TargetGroup>(std::move(group)));
  }
  return shared;
}

void Finding::Add(const Finding& more) {
  groups.insert(groups.end(), more.groups.begin(), more.groups.end());
  errors.insert(errors.end(), more.errors.begin(), more.errors.end());
  is_pending |= more.is_pending;
}

bool Finding::operator==(const Finding& other) const {
  return errors == other.errors && is_pending == other.is_pending &&
         std::ranges::equal(groups, other.groups, [](const auto& ours, const auto& theirs) {
           return ours == theirs || *ours == *theirs;
         });
}

}  // namespace gapless::child
