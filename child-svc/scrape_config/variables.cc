#include "child-svc/scrape_config/variables.h"

#include <re2/re2.h>

#include <cstdlib>

namespace gapless::child {

std::string WithVariables(const std::string& text,
                          const std::function<void(const std::string& name)>& on_empty) {
  // As in Go's os.Expand, a sign or a digit is a name by itself, and a broken ${ vanishes.
  static constexpr re2::LazyRE2 kReference = {
      R"((?s)(.*?)\$(?:\{([^}]*)\}|([-*#$@!?0-9]|\w+)|\{))"};
  re2::StringPiece rest(text);
  std::string result;
  std::string before;
  std::string in_braces;
  std::string bare;
  while (RE2::Consume(&rest, *kReference, &before, &in_braces, &bare)) {
    result += before;
    const std::string name = in_braces + bare;
    const char* const value = name == "$" ? "$" : std::getenv(name.c_str());
    if (value != nullptr && *value != '\0') {
      result += value;
    } else {
      on_empty(name);
    }
  }
  return result.append(rest.data(), rest.size());
}

}  // namespace gapless::child
