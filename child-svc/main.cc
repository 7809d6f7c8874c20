#include "child-svc/child_server.h"
#include "common/process/shutdown.h"

int main(int argc, char** argv) {
  gapless::DeferHangups();
  gapless::ChildOptions options;
  gapless::FlagSet flags("gapless-child", "Collects metrics and keeps them for its parents.");
  gapless::AddChildFlags(flags, options);
  if (const auto exit_code = flags.ParseMain(argc, argv)) return *exit_code;
  return gapless::RunService(options.service, [&](gapless::Service& service) {
    return gapless::StartChild(service, options);
  });
}
