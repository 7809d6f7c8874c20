#pragma once

#include <memory>
#include <string>

#include "common/http/client/endpoint.h"

namespace gapless::http {

// What lasts from one call of an endpoint to the next: the open connection, its TLS session and the
// host's addresses. Each endpoint has its own, so a call costs the same however many there are.
class KeptConnection {
 public:
  // libcurl's share handle for the next call. It is a new one if a certificate's file has changed.
  void* ShareFor(const HttpEndpoint& endpoint);

  // Not during a call.
  void Close() { share_.reset(); }

 private:
  struct ShareDeleter {
    void operator()(void* share) const;
  };

  std::unique_ptr<void, ShareDeleter> share_;
  std::string file_versions_;
};

}  // namespace gapless::http
