#include <memory>

#include "common/process/shutdown.h"
#include "parent-svc/parent_server.h"

int main(int argc, char** argv) {
  gapless::process::DeferHangups();
  gapless::parent::ParentOptions options;
  gapless::flags::FlagSet flags("gapless-parent",
                                "Copies the metrics of many children, without holes.");
  gapless::parent::AddParentFlags(flags, options);
  if (const auto exit_code = flags.ParseMain(argc, argv)) return *exit_code;
  return gapless::server::RunServer(options.service, [&](gapless::access::Access& access) {
    return std::make_unique<gapless::parent::ParentServer>(options, access);
  });
}
