#include <memory>

#include "child-svc/child_server.h"
#include "common/process/shutdown.h"

int main(int argc, char** argv) {
  gapless::DeferHangups();
  gapless::ChildOptions options;
  gapless::FlagSet flags("gapless-child", "Collects metrics and keeps them for its parents.");
  gapless::AddChildFlags(flags, options);
  if (const auto exit_code = flags.ParseMain(argc, argv)) return *exit_code;
  return gapless::RunServer(options.service, [&](gapless::Access& access) {
    return std::make_unique<gapless::ChildServer>(options, access);
  });
}
