#include "common/ctl/command.h"

namespace gapless::ctl {

void Syntax::AddOperands(const flags::FlagType<std::string>& type,
                         std::vector<std::string>* destination) {
  flags::FlagSet one("", "");
  one.AddList("", "", type, destination);
  operands.push_back({one.flags().front(), kRequired});
}

void Syntax::AddChild(Need need, std::string* destination) {
  AddOperand(flags::TextFlag("CHILD"), need, destination);
}

}  // namespace gapless::ctl
