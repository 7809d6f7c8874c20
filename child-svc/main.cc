#include <memory>

#include "child-svc/child_server.h"
#include "common/process/shutdown.h"

int main(int argc, char** argv) {
  gapless::process::DeferHangups();
  gapless::child::ChildOptions options;
  gapless::flags::FlagSet flags("gapless-child",
                                "Collects metrics and keeps them for its parents.");
  gapless::child::AddChildFlags(flags, options);
  if (const auto exit_code = flags.ParseMain(argc, argv)) return *exit_code;
  return gapless::server::RunServer(options.service, [&](gapless::access::Access& access) {
    return std::make_unique<gapless::child::ChildServer>(options, access);
  });
}
