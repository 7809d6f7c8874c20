#include "common/ctl/command.h"

// To add commands, write a file like steering.cc, and name its function here.
#define GAPLESS_COMMAND_FILES(FILE) \
  FILE(AddStatusCommand)            \
  FILE(AddInventoryCommands)        \
  FILE(AddTargetsCommand)           \
  FILE(AddQueryCommand)             \
  FILE(AddCoverageCommand)          \
  FILE(AddVerifyCommand)            \
  FILE(AddGapCommands)              \
  FILE(AddSteeringCommands)         \
  FILE(AddRemovalCommands)          \
  FILE(AddSiteCommands)             \
  FILE(AddUpkeepCommands)           \
  FILE(AddBundleCommands)           \
  FILE(AddShellCommand)

namespace gapless::ctl {

#define GAPLESS_DECLARE_COMMANDS(add) void add(Commands& commands);
GAPLESS_COMMAND_FILES(GAPLESS_DECLARE_COMMANDS)

const Commands& AllCommands() {
  static const Commands kAll = [] {
    Commands commands;
#define GAPLESS_ADD_COMMANDS(add) add(commands);
    GAPLESS_COMMAND_FILES(GAPLESS_ADD_COMMANDS)
    return commands;
  }();
  return kAll;
}

}  // namespace gapless::ctl
