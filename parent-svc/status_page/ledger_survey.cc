#include "parent-svc/status_page/ledger_survey.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/query/chart_scan.h"
#include "common/query/gaps.h"
#include "common/replication/upstream.h"
#include "parent-svc/status_page/gap_digest.h"

namespace gapless::status_page {
namespace {

constexpr Millis kSurveyPatience{250};
constexpr std::chrono::seconds kRenewFindingAfter{10};
constexpr std::chrono::seconds kDistrustFindingAfter{60};

LedgerSurvey::Signs SignsOf(const replication::ChannelStatus& child) {
  return {child.counters.lost_ranges, child.pending_seconds > 0};
}

}  // namespace

std::vector<std::shared_ptr<const LedgerSurvey::Finding>> LedgerSurvey::Findings(
    const replication::NodeStatus& status) {
  std::shared_future<void> pass;
  {
    const MutexLock lock(mutex_);
    if (!pass_.valid() || pass_.wait_for(Millis(0)) == std::future_status::ready) StartPass(status);
    pass = pass_;
  }
  if (pass.valid()) pass.wait_for(kSurveyPatience);

  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<const Finding>> findings;
  findings.reserve(status.children.size());
  const Instant now = MonotonicNow();
  for (const replication::ChannelStatus& child : status.children) {
    const auto last = Last(child.child);
    const bool may_lack_loss = last && (now - last->taken > kDistrustFindingAfter ||
                                        last->signs.lost_ranges < child.counters.lost_ranges);
    // A loss that is known stays in view meanwhile.
    findings.push_back(may_lack_loss && last->gaps.lost_seconds() == 0 ? nullptr : last);
  }
  return findings;
}

std::shared_ptr<const LedgerSurvey::Finding> LedgerSurvey::Last(const std::string& child) const {
  const auto found = findings_.find(child);
  return found == findings_.end() ? nullptr : found->second;
}

void LedgerSurvey::StartPass(const replication::NodeStatus& status) {
  std::erase_if(findings_, [&](const auto& entry) {
    return !std::ranges::binary_search(status.children, entry.first, {},
                                       &replication::ChannelStatus::child);
  });
  std::map<std::string, Signs> due;
  const Instant now = MonotonicNow();
  for (const replication::ChannelStatus& child : status.children) {
    const auto last = Last(child.child);
    if (!last || last->signs != SignsOf(child) || now - last->taken >= kRenewFindingAfter) {
      due.emplace(child.child, SignsOf(child));
    }
  }
  if (!due.empty()) pass_ = std::async(std::launch::async, [this, due] { Read(due); });
}

// One walk takes all children, since each turn at the store's lock may wait for a commit.
void LedgerSurvey::Read(const std::map<std::string, Signs>& children) {
  using enum store::PartCursor::Step;
  std::string current;
  Finding finding;
  GapDigest digest;
  const auto publish = [&] {
    if (current.empty()) return;
    finding.gaps = std::exchange(digest, {}).Totals();
    const MutexLock lock(mutex_);
    findings_[std::exchange(current, {})] = std::make_shared<const Finding>(finding);
  };
  const auto visit_chart = [&](const query::ChartOutline& chart) {
    digest.AddChart(chart.gaps);
    return !is_stopping_;
  };
  const auto visit_child = [&](const store::ChildStore& child) {
    publish();
    if (is_stopping_) return kStop;
    const auto due = children.find(child.name());
    if (due == children.end() || replication::UpstreamOf(child).forgotten) return kSkipChild;
    current = child.name();
    finding = {.labels = child.state().labels, .signs = due->second, .taken = MonotonicNow()};
    digest.AddUnnamed(query::NamelessGapsOf(child, kAllTime));
    return kNext;
  };
  // The page shows a fault of the store itself.
  const query::ChartScope scope{.parts = {.filter = &store::Summary::has_gaps}};
  if (query::ScanCharts(store_, scope, visit_child, visit_chart).ok()) publish();
}

}  // namespace gapless::status_page
