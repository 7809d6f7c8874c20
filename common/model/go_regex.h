#pragma once

#include <string>
#include <string_view>

namespace gapless {

// Go takes (?<name>...), which Debian 12's RE2 knows only as (?P<name>...).
std::string WithPythonGroups(std::string_view regex);

}  // namespace gapless
