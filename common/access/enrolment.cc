#include "common/access/enrolment.h"

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "common/access/site_key.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless::access {
namespace {

constexpr std::array<std::string_view, 6> kEnrolmentKeys{
    "name", "parents", "tls-server-name", "authorities", "certificate", "key"};
constexpr size_t kMaxParents = 1024;

absl::Status BadKey(std::string_view key, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(ToAbsl(key), ": ", why));
}

absl::StatusOr<toml::table> ReadToml(std::string_view text) {
  if (HasUtf16Mark(text)) return absl::InvalidArgumentError("it is not UTF-8; save it as UTF-8");
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("line ", error.source().begin.line,
                     " is not TOML; expected the whole of a file that gaplessctl enroll wrote"));
  }
}

absl::StatusOr<std::string> GetText(const toml::table& table, std::string_view key) {
  if (auto text = table[key].value_exact<std::string>()) return *std::move(text);
  return BadKey(key, "expected a text in quotes, as gaplessctl enroll writes it");
}

absl::StatusOr<std::vector<HostPort>> GetParents(const toml::table& table) {
  absl::Status wrong = BadKey("parents", absl::StrCat("expected a list of 1 to ", kMaxParents,
                                                      R"( addresses, such as ["hub:7420"])"));
  const toml::array* const list = table["parents"].as_array();
  if (list == nullptr || list->empty() || list->size() > kMaxParents) return wrong;
  std::vector<HostPort> parents;
  for (const toml::node& item : *list) {
    const std::optional<HostPort> address = HostPort::Parse(item.value_or(std::string_view()));
    if (!address || address->port == 0) return wrong;
    parents.push_back(*address);
  }
  return parents;
}

absl::StatusOr<Identity> GetIdentity(const toml::table& table) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string certificate, GetText(table, "certificate"));
  GAPLESS_ASSIGN_OR_RETURN(const std::string key, GetText(table, "key"));
  absl::StatusOr<Identity> identity = Identity::Parse(certificate, key);
  if (!identity.ok()) return BadKey("certificate and key", identity.status().message());
  if (SiteKeyHash(identity->chain_pem)) return identity;
  return BadKey("certificate", absl::StrCat("expected the subject CN=", kSiteSubject));
}

}  // namespace

absl::StatusOr<Enrolment> Enrolment::Parse(std::string_view text) {
  GAPLESS_ASSIGN_OR_RETURN(const toml::table table, ReadToml(text));
  for (const auto& [key, value] : table) {
    if (std::ranges::count(kEnrolmentKeys, key.str()) > 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "line ", key.source().begin.line, " has an unknown key; flags go in the file of --config"));
  }
  Enrolment enrolment;
  GAPLESS_ASSIGN_OR_RETURN(enrolment.name, GetText(table, "name"));
  if (!CheckNodeName(enrolment.name).ok()) return BadKey("name", "expected a child's name");
  GAPLESS_ASSIGN_OR_RETURN(enrolment.parents, GetParents(table));
  if (table.contains("tls-server-name")) {
    GAPLESS_ASSIGN_OR_RETURN(enrolment.server_name, GetText(table, "tls-server-name"));
  }
  GAPLESS_ASSIGN_OR_RETURN(const std::string pem, GetText(table, "authorities"));
  absl::StatusOr<Authorities> authorities = Authorities::Parse(pem);
  const absl::Status fault = authorities.ok() ? authorities->fault() : authorities.status();
  if (!fault.ok()) return BadKey("authorities", fault.message());
  enrolment.authorities = *std::move(authorities);
  GAPLESS_ASSIGN_OR_RETURN(enrolment.identity, GetIdentity(table));
  return enrolment;
}

std::string Enrolment::ToText() const {
  toml::array addresses;
  for (const HostPort& parent : parents) addresses.push_back(parent.ToString());
  // A table would sort its keys, and put those that people read among the certificates.
  std::ostringstream text;
  const auto put = [&text](const char* key, const auto& value) {
    text << toml::toml_formatter(toml::table{{key, value}},
                                 toml::format_flags::allow_unicode_strings)
         << "\n";
  };
  const auto put_pem = [&text](const char* key, const std::string& pem) {
    text << "\n" << key << " = '''\n" << pem << "'''\n";
  };
  text << "# For gapless-child --enrolment. Keep it secret: whoever has it can supply as this "
          "site.\n";
  put("name", name);
  put("parents", addresses);
  if (!server_name.empty()) put("tls-server-name", server_name);
  put_pem("authorities", authorities.pem());
  put_pem("certificate", identity.chain_pem);
  put_pem("key", identity.key_pem);
  return text.str();
}

}  // namespace gapless::access
