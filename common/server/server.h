#pragma once

#include <algorithm>
#include <memory>

#include "common/access/access.h"
#include "common/server/program.h"

namespace gapless::server {

// Reads the settings, and then either checks them, or sets the process up, starts the server and
// runs until SIGTERM or SIGINT. Returns the exit code.
int Run(const Program& program);

// All of main(). A `ServerType` is made from its `Options` and an Access, has the static function
// Load(const Options&, Loading&), and shows its service().
template <typename ServerType, typename Options>
int Main(const char* name, const char* summary, void (*add_flags)(flags::FlagSet&, Options&),
         int argc, char** argv) {
  class Own final : public Configuration {
   public:
    explicit Own(decltype(add_flags) add) : add_flags_(add) {}

    void AddFlags(flags::FlagSet& flags) override { add_flags_(flags, options_); }
    const runtime::ServiceOptions& service() const override { return options_.service; }
    Millis drain_timeout() const override {
      if constexpr (requires { options_.drain_timeout; }) return options_.drain_timeout;
      return {};
    }
    void Load(Loading& loading) const override { ServerType::Load(options_, loading); }
    std::unique_ptr<Server> MakeServer(access::Access& access, Reloader& reloader) const override {
      auto server = std::make_unique<ServerType>(options_, access);
      server->service().ServeReloads(reloader);
      return server;
    }

   private:
    decltype(add_flags) add_flags_;
    Options options_;
  };
  return Run({.name = name,
              .summary = summary,
              .arguments = {argv + std::min(argc, 1), argv + argc},
              .make_configuration = [=] { return std::make_unique<Own>(add_flags); }});
}

}  // namespace gapless::server
