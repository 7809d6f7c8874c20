#include "common/http/client/url.h"

#include <curl/curl.h>

#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace gapless::http {
namespace {

absl::Status NotAUrl(const char* problem) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected a URL such as http://host:9100/path (", problem, ")"));
}

// Empty when absent.
std::string PartOf(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

}  // namespace

absl::StatusOr<Url> Url::Parse(const std::string& text) {
  if (!absl::StartsWithIgnoreCase(text, "http://") &&
      !absl::StartsWithIgnoreCase(text, "https://")) {
    return NotAUrl("it does not start with http:// or https://");
  }
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> owner(curl_url(), curl_url_cleanup);
  CURLU* const url = owner.get();
  if (const CURLUcode code = curl_url_set(url, CURLUPART_URL, text.c_str(), 0); code != CURLUE_OK) {
    return NotAUrl(curl_url_strerror(code));
  }
  std::string host = PartOf(url, CURLUPART_HOST);
  if (const std::string zone = PartOf(url, CURLUPART_ZONEID); !zone.empty()) {
    host.insert(host.size() - 1, absl::StrCat("%", zone));
  }
  const std::optional<HostPort> address =
      HostPort::Parse(absl::StrCat(host, ":", PartOf(url, CURLUPART_PORT, CURLU_DEFAULT_PORT)));
  if (!address || address->port == 0) return NotAUrl("bad host or port");
  const std::string port = PartOf(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  const std::string query = PartOf(url, CURLUPART_QUERY);
  return Url{.origin = absl::StrCat(PartOf(url, CURLUPART_SCHEME), "://", host,
                                    port.empty() ? "" : ":", port),
             .address = *address,
             .path = PartOf(url, CURLUPART_PATH),
             .query = query.empty() ? "" : absl::StrCat("?", query),
             .user = PartOf(url, CURLUPART_USER, CURLU_URLDECODE),
             .password = PartOf(url, CURLUPART_PASSWORD, CURLU_URLDECODE)};
}

std::string PercentEscaped(std::string_view text, const char* also_plain) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-_.~", c) ||
        absl::StrContains(also_plain, c)) {
      escaped += c;
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

}  // namespace gapless::http
