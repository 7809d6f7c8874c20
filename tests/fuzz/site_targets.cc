#include <string_view>

#include "common/access/enrolment.h"
#include "common/base/status.h"
#include "parent-svc/sites/exchange.h"
#include "parent-svc/sites/key_file.h"
#include "tests/fuzz/targets.h"

namespace gapless {

void FuzzEnrolment(std::string_view input) {
  const auto enrolment = access::Enrolment::Parse(input);
  if (!enrolment.ok()) return;
  const std::string text = enrolment->ToText();
  GAPLESS_CHECK(access::Enrolment::Parse(text).value().ToText() == text);
}

// The input is both the file of keys and a sibling's note. Each key that is taken fits a slot.
void FuzzSites(std::string_view input) {
  const auto check = [](v1::SiteKey key) {
    key.DiscardUnknownFields();
    const std::optional<v1::SiteKey> read = sites::DecodeSlots(sites::EncodeSlot(key)).at(0);
    GAPLESS_CHECK(read && read->SerializeAsString() == key.SerializeAsString());
  };
  for (const auto& [number, key] : sites::DecodeSlots(input)) {
    if (key) check(*key);
  }
  const v1::SiteNote note = sites::ParseSiteNote(input).value_or(v1::SiteNote());
  for (const v1::SiteKey& key : note.changes().keys()) check(key);
}

}  // namespace gapless
