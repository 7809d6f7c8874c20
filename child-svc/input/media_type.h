#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gapless::child {

// The value of a Content-Type header. Everything but the parameters' values is in lower case.
struct MediaType {
  std::string name;
  std::map<std::string, std::string> parameters;

  static MediaType Parse(std::string_view text);
};

}  // namespace gapless::child
