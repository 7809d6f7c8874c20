#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "parent-svc/status_page/ledger_survey.h"
#include "parent-svc/status_page/search.h"

namespace gapless::status_page {

struct FleetQuery {
  std::string only_child;  // Every child, when empty. The summary keeps to it too.
  Search search;
  page::v1::ChildState state = page::v1::CHILD_STATE_UNSPECIFIED;
  bool only_with_losses = false;
  size_t limit = 0;
};

// Fills in the summary and the worst children that match. `findings` are those of `status`.
void PutFleet(const replication::NodeStatus& status,
              std::span<const std::shared_ptr<const LedgerSurvey::Finding>> findings,
              const FleetQuery& query, Time now, page::v1::Fleet& out);

}  // namespace gapless::status_page
