#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/flags/flags.h"
#include "common/runtime/options.h"
#include "common/server/loading.h"

namespace gapless::access {
class Access;
}

namespace gapless::server {

class Reloader;

// Sleeps for so long at most, and returns whether the drain may go on.
using Pause = std::function<bool(Millis)>;

// A whole child or a whole parent. The destructor stops it, also after a Start that failed.
class Server {
 public:
  virtual ~Server() = default;

  virtual absl::Status Start() = 0;
  // Called once before the destructor, if the configuration has a drain_timeout.
  virtual void Drain(const Pause& /*pause*/) {}
};

// The options of a child or of a parent, from one reading of the flags.
class Configuration {
 public:
  virtual ~Configuration() = default;

  virtual void AddFlags(flags::FlagSet& flags) = 0;
  virtual const runtime::ServiceOptions& service() const = 0;
  virtual Millis drain_timeout() const { return {}; }
  // Under --check, this is also called after a fault in the flags.
  virtual void Load(Loading& loading) const = 0;
  // This object and both arguments must outlive the server.
  virtual std::unique_ptr<Server> MakeServer(access::Access& access, Reloader& reloader) const = 0;
};

// A service as it was called.
struct Program {
  struct Settings {
    // Reads the files that the flags name, but for those that access::Access watches.
    void Load(Loading& loading) const;

    std::shared_ptr<const Configuration> configuration;
    flags::ParsedFlags flags;
    bool is_check = false;
  };

  // Reads the command line, the environment and the config file afresh.
  Settings ReadSettings() const;

  std::string name;
  std::string summary;
  std::vector<std::string> arguments;
  std::function<std::unique_ptr<Configuration>()> make_configuration;
};

}  // namespace gapless::server
