#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "common/access/access.h"
#include "common/server/program.h"

namespace gapless::server {

// Reads the settings, and then either checks them, or sets the process up, starts the server and
// runs until SIGTERM or SIGINT. Returns the exit code.
int Run(const Program& program);

// All of main(). A `ServerType` is made from its `Options` and an Access, has the static function
// Load(const Options&, Loading&), and shows its service().
template <typename ServerType, typename Options>
int Main(std::string name, std::string summary, void (*add_flags)(flags::FlagSet&, Options&),
         int argc, char** argv) {
  class Own final : public Configuration {
   public:
    explicit Own(decltype(add_flags) add) : add_flags_(add) {}

    void AddFlags(flags::FlagSet& flags) override { add_flags_(flags, options_); }
    const runtime::ServiceOptions& service() const override { return options_.service; }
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
  return Run({.name = std::move(name),
              .summary = std::move(summary),
              .arguments = {argv + std::min(argc, 1), argv + argc},
              .make_configuration = [=] { return std::make_unique<Own>(add_flags); }});
}

// Runs a server whose flags are parsed already, without --check and reloading.
int RunServer(const runtime::ServiceOptions& options,
              const std::function<std::unique_ptr<Server>(access::Access&)>& make);

}  // namespace gapless::server
