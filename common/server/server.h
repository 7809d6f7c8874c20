#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "common/access/access.h"
#include "common/runtime/options.h"

namespace gapless::server {

// A whole child or a whole parent. The destructor stops it, also after a Start that failed.
class Server {
 public:
  virtual ~Server() = default;

  virtual absl::Status Start() = 0;
};

// The rest of main(), once the flags are parsed: sets the process up, starts the server that `make`
// returns, and runs until SIGTERM or SIGINT. Returns the exit code.
int RunServer(const runtime::ServiceOptions& options,
              const std::function<std::unique_ptr<Server>(access::Access&)>& make);

}  // namespace gapless::server
