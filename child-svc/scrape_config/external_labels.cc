#include "child-svc/scrape_config/external_labels.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/variables.h"
#include "common/base/text.h"

namespace gapless::child {

LabelMap ReadExternalLabels(const YamlValue& section, NameScheme names) {
  LabelMap labels;
  for (const YamlValue& label : section.Entries()) {
    if (!IsValidLabelName(label.key(), names)) {
      label.Fail(absl::StrCat(Quoted(label.key()), " is not a valid label name"));
    }
    std::string value = WithVariables(label.Text(), [&](const std::string& name) {
      label.Notice(absl::StrCat("the environment variable ", Quoted(name), " is empty"));
    });
    if (!IsValidUtf8(value)) label.Fail("the value from the environment is not UTF-8");
    if (!value.empty()) labels.emplace(label.key(), std::move(value));
  }
  return labels;
}

}  // namespace gapless::child
