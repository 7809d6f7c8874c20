#include "common/ctl/text/printer.h"

#include <string>

#include "common/ctl/text/display.h"

namespace gapless::ctl {

void Printer::Line(std::string_view text, size_t indent) const {
  if (width_ == 0) return sink_(Harmless(text) + "\n");
  for (const std::string& line : Wrap(Harmless(text), width_, indent)) sink_(line + "\n");
}

}  // namespace gapless::ctl
