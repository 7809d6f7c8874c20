#include <memory>

#include "common/process/shutdown.h"
#include "parent-svc/parent_server.h"

int main(int argc, char** argv) {
  gapless::DeferHangups();
  gapless::ParentOptions options;
  gapless::FlagSet flags("gapless-parent", "Copies the metrics of many children, without holes.");
  gapless::AddParentFlags(flags, options);
  if (const auto exit_code = flags.ParseMain(argc, argv)) return *exit_code;
  return gapless::RunServer(options.service, [&](gapless::Access& access) {
    return std::make_unique<gapless::ParentServer>(options, access);
  });
}
