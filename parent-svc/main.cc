#include "parent-svc/parent_server.h"

#include "common/process/shutdown.h"

int main(int argc, char** argv) {
  gapless::DeferHangups();
  gapless::ParentOptions options;
  gapless::FlagSet flags("gapless-parent", "Copies the metrics of many children, without holes.");
  gapless::AddParentFlags(flags, options);
  if (const auto exit_code = flags.ParseMain(argc, argv)) return *exit_code;
  return gapless::RunService(options.service, [&](gapless::Service& service) {
    return gapless::StartParent(service, options);
  });
}
