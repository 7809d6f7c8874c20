#pragma once

#include <cstddef>
#include <string>

#include "absl/time/time.h"
#include "common/ctl/commands/verdict.h"
#include "common/ctl/text/printer.h"

namespace gapless::ctl {

// What needs attention comes first. Each list ends after `max_rows`, and says how many it left out.
void PrintStatus(const v1::GetStatusResponse& status, const Verdict& verdict, absl::TimeZone zone,
                 size_t max_rows, const Printer& out);

// One line, with the verdict and the pace of a catch-up.
std::string SummaryOf(const v1::GetStatusResponse& status, const Verdict& verdict);

}  // namespace gapless::ctl
