#include "child-svc/scrape_config/external_labels.h"

#include <re2/re2.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

std::string WithVariables(const YamlValue& label) {
  // As in Go's os.Expand, a sign or a digit is a name by itself, and a broken ${ vanishes.
  static constexpr re2::LazyRE2 kReference = {
      R"((?s)(.*?)\$(?:\{([^}]*)\}|([-*#$@!?0-9]|\w+)|\{))"};
  const std::string text = label.Text();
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
      label.Notice(absl::StrCat("the environment variable ", Quoted(name), " is empty"));
    }
  }
  return result.append(rest.data(), rest.size());
}

}  // namespace

LabelMap ReadExternalLabels(const YamlValue& section, NameScheme names) {
  LabelMap labels;
  for (const YamlValue& label : section.Entries()) {
    if (!IsValidLabelName(label.key(), names)) {
      label.Fail(absl::StrCat(Quoted(label.key()), " is not a valid label name"));
    }
    std::string value = WithVariables(label);
    if (!IsValidUtf8(value)) label.Fail("the value from the environment is not UTF-8");
    if (!value.empty()) labels.emplace(label.key(), std::move(value));
  }
  return labels;
}

}  // namespace gapless::child
