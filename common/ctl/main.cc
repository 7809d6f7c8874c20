#include <string>
#include <vector>

#include "common/ctl/program.h"

int main(int argc, char** argv) {
  return gapless::ctl::RunProgram(std::vector<std::string>(argv + 1, argv + argc));
}
