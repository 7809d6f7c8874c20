#pragma once

#include <span>
#include <string>

namespace gapless::ctl {

// Runs gaplessctl, and returns its exit code. `arguments` lacks the program's name.
int RunProgram(std::span<const std::string> arguments);

}  // namespace gapless::ctl
