#pragma once

#include <functional>

#include "common/server/service.h"
#include "parent-svc/status_page/ledger_survey.h"

namespace gapless::status_page {

// Adds the page's files, which hold no data and are open to all, and the routes that it reads.
// `survey` is called only while the service is ready.
void AddStatusPage(server::Service& service, const std::function<LedgerSurvey&()>& survey);

}  // namespace gapless::status_page
