#include "common/http/client/kept_connection.h"

#include <curl/curl.h>
#include <sys/stat.h>

#include <utility>

#include "common/base/status.h"

namespace gapless::http {

void KeptConnection::ShareDeleter::operator()(void* share) const {
  GAPLESS_CHECK(curl_share_cleanup(static_cast<CURLSH*>(share)) == CURLSHE_OK);
}

void* KeptConnection::ShareFor(const HttpEndpoint& endpoint) {
  std::string versions;
  for (const std::string* path : {&endpoint.ca_file, &endpoint.cert_file, &endpoint.key_file}) {
    struct stat file = {};
    if (path->empty() || ::stat(path->c_str(), &file) != 0) continue;
    absl::StrAppend(&versions, file.st_ino, " ", file.st_size, " ", file.st_ctim.tv_sec, ".",
                    file.st_ctim.tv_nsec, ";");
  }
  if (share_ != nullptr && versions == file_versions_) return share_.get();
  file_versions_ = std::move(versions);
  CURLSH* const share = curl_share_init();
  GAPLESS_CHECK(share != nullptr);
  share_.reset(share);
  for (const auto data : {CURL_LOCK_DATA_CONNECT, CURL_LOCK_DATA_SSL_SESSION, CURL_LOCK_DATA_DNS}) {
    curl_share_setopt(share, CURLSHOPT_SHARE, data);
  }
  return share;
}

}  // namespace gapless::http
