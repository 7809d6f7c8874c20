#pragma once

#include "common/ctl/command.h"
#include "common/ctl/text/printer.h"

namespace gapless::ctl {

void PrintOverview(const Printer& out);
void PrintUsage(const Command& command, const Syntax& syntax, const Printer& out);

}  // namespace gapless::ctl
