#include "parent-svc/status_page/ledger_survey.h"

#include <algorithm>

#include "common/admin/lists.h"
#include "common/base/clock.h"
#include "parent-svc/status_page/chart_walk.h"
#include "parent-svc/status_page/gap_digest.h"

namespace gapless {
namespace {

constexpr Millis kSurveyPatience{250};
constexpr std::chrono::seconds kRenewFindingAfter{10};
constexpr std::chrono::seconds kDistrustFindingAfter{60};

LedgerSurvey::Signs SignsOf(const ChannelStatus& child) {
  return {child.counters.lost_ranges, child.pending_seconds > 0};
}

}  // namespace

std::vector<std::shared_ptr<const LedgerSurvey::Finding>> LedgerSurvey::Findings(
    const NodeStatus& status) {
  std::unique_lock lock(mutex_);
  if (!pass_.valid() || pass_.wait_for(Millis(0)) == std::future_status::ready) StartPass(status);
  const std::shared_future<void> pass = pass_;
  lock.unlock();
  if (pass.valid()) pass.wait_for(kSurveyPatience);
  lock.lock();

  std::vector<std::shared_ptr<const Finding>> findings;
  findings.reserve(status.children.size());
  const Instant now = MonotonicNow();
  for (const ChannelStatus& child : status.children) {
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

void LedgerSurvey::StartPass(const NodeStatus& status) {
  std::erase_if(findings_, [&](const auto& entry) {
    return !std::ranges::binary_search(status.children, entry.first, {}, &ChannelStatus::child);
  });
  std::map<std::string, Signs> due;
  const Instant now = MonotonicNow();
  for (const ChannelStatus& child : status.children) {
    const auto last = Last(child.child);
    if (!last || last->signs != SignsOf(child) || now - last->taken >= kRenewFindingAfter) {
      due.emplace(child.child, SignsOf(child));
    }
  }
  if (!due.empty()) pass_ = std::async(std::launch::async, [this, due] { Read(due); });
}

void LedgerSurvey::Read(const std::map<std::string, Signs>& children) {
  ChartWalk walk(store_);
  for (const auto& [child, signs] : children) {
    if (is_stopping_) return;
    Finding finding{.signs = signs, .taken = MonotonicNow()};
    GapDigest digest;
    const absl::Status status = walk.Visit(
        child,
        [&](const ChildStore& child_store) {
          finding.labels = child_store.state().labels;
          digest.AddUnnamed(GapsOf(child_store, nullptr, kAllTime));
        },
        [&](const ChildStore& child_store, const Chart& chart) {
          digest.AddChart(GapsOf(child_store, &chart, kAllTime));
        });
    // The child has just been forgotten, or the store has a fault that the page shows.
    if (!status.ok()) continue;
    finding.gaps = digest.Totals();
    const std::lock_guard lock(mutex_);
    findings_[child] = std::make_shared<const Finding>(std::move(finding));
  }
}

}  // namespace gapless
