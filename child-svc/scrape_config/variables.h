#pragma once

#include <functional>
#include <string>

namespace gapless::child {

// Replaces $NAME and ${NAME} by variables of the environment, and $$ by a dollar. A variable that
// is unset or empty leaves nothing, and `on_empty` gets its name.
std::string WithVariables(const std::string& text,
                          const std::function<void(const std::string& name)>& on_empty);

}  // namespace gapless::child
