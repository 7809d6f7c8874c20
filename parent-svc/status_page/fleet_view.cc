#include "parent-svc/status_page/fleet_view.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "parent-svc/status_page/child_row.h"

namespace gapless::status_page {
namespace {

// A page of rows ends at about this size, however many labels they have.
constexpr size_t kMaxFleetBytes = size_t{4} << 20;

struct Member {
  bool is_behind() const {
    return state < page::v1::CHILD_STATE_UP_TO_DATE || state >= page::v1::CHILD_STATE_HELD_BACK;
  }
  // An ephemeral child is not expected back, so what it had yet to send is as good as lost.
  bool ended_early() const {
    return state == page::v1::CHILD_STATE_ENDED && status->pending_seconds > 0;
  }
  bool has_losses() const {
    return ended_early() || (finding != nullptr && finding->gaps.lost_seconds() > 0);
  }
  const Labels& labels() const {
    static const Labels kNone;
    return finding == nullptr ? kNone : finding->labels;
  }

  // By the minute, and only for those that are behind, so that rows do not trade places for ever.
  auto rank() const {
    const Time until = is_behind() ? status->complete_until.value_or(Time()) : Time();
    return std::tuple(state, !has_losses(), std::chrono::floor<std::chrono::minutes>(until));
  }

  const replication::ChannelStatus* status;
  const LedgerSurvey::Finding* finding;
  page::v1::ChildState state;
};

void PutSummary(std::span<const Member> members, Time now, page::v1::Fleet& out) {
  bool has_every_estimate = true;
  for (const Member& member : members) {
    ++(*out.mutable_states())[page::v1::ChildState_Name(member.state)];
    if (member.has_losses()) out.set_children_with_losses(out.children_with_losses() + 1);
    if (member.ended_early()) out.set_children_ended_early(out.children_ended_early() + 1);
    if (member.finding == nullptr) out.set_children_unsurveyed(out.children_unsurveyed() + 1);
    if (const auto lag = LagSeconds(*member.status, now); lag && member.is_behind()) {
      out.set_lag_seconds(std::max(out.lag_seconds(), *lag));
    }
    if (member.state != page::v1::CHILD_STATE_CATCHING_UP) continue;
    const std::optional<double> left = member.status->time_left_seconds;
    has_every_estimate &= left.has_value();
    out.set_seconds_left(std::max(out.seconds_left(), left.value_or(0)));
  }
  if (!has_every_estimate) out.clear_seconds_left();
}

}  // namespace

void PutFleet(const replication::NodeStatus& status,
              std::span<const std::shared_ptr<const LedgerSurvey::Finding>> findings,
              const FleetQuery& query, Time now, page::v1::Fleet& out) {
  std::vector<Member> members;
  for (size_t i = 0; i < status.children.size(); ++i) {
    const replication::ChannelStatus& child = status.children[i];
    if (!query.only_child.empty() && child.child != query.only_child) continue;
    members.push_back({&child, findings[i].get(), StateOfChild(child)});
  }
  PutSummary(members, now, out);

  std::erase_if(members, [&](const Member& member) {
    return (query.state != page::v1::CHILD_STATE_UNSPECIFIED && member.state != query.state) ||
           (query.only_with_losses && !member.has_losses()) ||
           !query.search.MatchesChild(member.status->child, member.labels());
  });
  out.set_matches(members.size());
  std::ranges::stable_sort(members, {}, &Member::rank);
  size_t bytes = 0;
  for (const Member& member : std::span(members).first(std::min(members.size(), query.limit))) {
    page::v1::ChildRow& row = *out.add_children();
    PutChildRow(*member.status, member.labels(), status.taken, now, row);
    if (member.finding != nullptr) *row.mutable_gaps() = member.finding->gaps;
    bytes += row.ByteSizeLong();
    if (bytes >= kMaxFleetBytes) break;
  }
}

}  // namespace gapless::status_page
