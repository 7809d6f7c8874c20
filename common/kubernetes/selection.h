#pragma once

#include <string>
#include <string_view>

#include "common/kubernetes/objects.h"

namespace gapless::kubernetes {

// The objects that one watch is about.
struct Selection {
  Kind kind{};
  std::string namespace_name;  // Empty for all, and for a kind that has none.
  std::string label_selector;
  std::string field_selector;

  // As "/api/v1/namespaces/shop/pods".
  std::string Path() const;
  // As "pods in the namespace shop".
  std::string ToString() const;
  // The RBAC rule that a watch needs, in words.
  std::string NeededRule() const;
};

// The syntax alone. Only the server knows by which fields it can select.
bool IsLabelSelector(std::string_view text);
bool IsFieldSelector(std::string_view text);
// The form of a namespace's or a Service's name.
bool IsDnsLabel(std::string_view text);

}  // namespace gapless::kubernetes
