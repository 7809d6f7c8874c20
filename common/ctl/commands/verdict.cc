#include "common/ctl/commands/verdict.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/ctl/commands/fields.h"
#include "common/ctl/text/amounts.h"
#include "common/model/absence.h"

namespace gapless::ctl {
namespace {

using Links = google::protobuf::RepeatedPtrField<v1::ReplicationStatus>;

void Lower(Verdict& verdict, Verdict::Kind kind, std::string reason) {
  verdict.kind = std::min(verdict.kind, kind);
  verdict.reasons.push_back(std::move(reason));
}

void JudgeLinks(const Links& links, bool are_children, Verdict& verdict) {
  std::map<LinkState, std::set<std::string>> names;
  for (const v1::ReplicationStatus& link : links) {
    names[StateOf(link, are_children)].insert(are_children ? link.child() : link.peer());
  }
  for (const auto& [state, in_state] : names) {
    if (state >= LinkState::kUpToDate) continue;
    const bool is_one = in_state.size() == 1;
    const std::string who =
        is_one ? (are_children ? "" : "parent ") + *in_state.begin()
               : ShowCount(in_state.size()) + (are_children ? " children" : " parents");
    const bool is_known = state != LinkState::kFault && state != LinkState::kDisconnected &&
                          state != LinkState::kAwayAsPlanned;
    const std::string what = state == LinkState::kFault ? (is_one ? " has a fault" : " have faults")
                             : state == LinkState::kPriorityOnly
                                 ? " can exchange only priority series"
                                 : (is_one ? " is " : " are ") + std::string(NameOf(state));
    Lower(verdict, is_known ? Verdict::kBehind : Verdict::kUnknown, who + what);
  }
}

// Of a child that is away, only a parent in between can give a completion, and it is below 1.
void JudgeEnded(const Links& children, Verdict& verdict) {
  const auto lacking = std::ranges::find_if(children, [](const v1::ReplicationStatus& link) {
    return (link.retired() || link.ephemeral()) && !link.connected() && link.has_completion();
  });
  if (lacking == children.end() || verdict.kind != Verdict::kWhole) return;
  Lower(verdict, Verdict::kBehind, lacking->peer() + " lacks samples of " + lacking->child());
}

// An ephemeral child that hands over all retires itself. Any other may be collecting out of reach.
void JudgeVanished(const Links& children, Verdict& verdict) {
  std::vector<std::string_view> names;
  for (const v1::ReplicationStatus& link : children) {
    if (StateOf(link, /*is_child=*/true) == LinkState::kEnded &&
        !HasOutlastedPatience({TimeOf(link.last_contact()), TimeOf(link.expected_by()),
                               TimeOf(link.complete_until())},
                              WallNow()))
      names.push_back(link.child());
  }
  if (names.empty()) return;
  Lower(verdict, Verdict::kUnknown,
        (names.size() == 1 ? std::string(names.front()) : ShowCount(names.size()) + " children") +
            " left without a handover, and may yet return");
}

void JudgeSources(const v1::GetStatusResponse& status, Verdict& verdict) {
  if (status.role() == "child" ? status.parents().empty() : status.children().empty()) {
    Lower(verdict, Verdict::kUnknown,
          status.role() == "child" ? "no parent has connected" : "no child has connected");
  } else if (status.role() == "child" &&
             std::ranges::all_of(status.parents(), &v1::ReplicationStatus::other_shard)) {
    Lower(verdict, Verdict::kUnknown, "no parent of this child's shard has connected");
  }
  if (const size_t silent = SilentTargets(status).size(); silent > 0) {
    Lower(verdict, Verdict::kUnknown,
          Counted(silent, "address has", "addresses have") + " not answered");
  }
  if (const uint32_t waiting = status.sites().waiting(); waiting > 0) {
    Lower(verdict, Verdict::kUnknown,
          Counted(waiting, "enrolled site has", "enrolled sites have") + " never connected");
  }
  if (!status.sites().fault().empty()) {
    Lower(verdict, Verdict::kUnknown, "the list of sites has a fault");
  }
  for (const v1::DiscoverySource& source : status.discovery()) {
    if (!source.fault().empty()) Lower(verdict, Verdict::kUnknown, source.source() + " fails");
  }
  if (std::ranges::count(status.access().denials(), "Offer", &v1::Denial::call) > 0) {
    Lower(verdict, Verdict::kUnknown, "a child on offer is denied");
  }
  if (status.has_unheard_sibling()) {
    Lower(verdict, Verdict::kUnknown, "a sibling has yet to tell what it holds");
  }
  for (const v1::SiblingStatus& sibling : status.siblings()) {
    if (!sibling.connected()) {
      Lower(verdict, Verdict::kUnknown, "sibling " + sibling.name() + " is disconnected");
    } else if (sibling.queue_size() > 0) {
      Lower(verdict, Verdict::kBehind, "sibling " + sibling.name() + " is being asked");
    }
  }
}

void JudgeForwards(const Findings& findings, Verdict& verdict) {
  for (const v1::ForwardStatus& forward : findings.status.forwards()) {
    verdict.stands_by |= forward.sharing().standby_children() > 0;
    if (!forward.has_completion()) {
      Lower(verdict, Verdict::kUnknown, "it is not known what " + forward.url() + " has");
    } else if (forward.completion() < 1) {
      Lower(verdict, Verdict::kBehind, forward.url() + " is yet to take samples");
    }
  }
  if (!findings.forward_gaps.empty()) {
    Lower(verdict, Verdict::kHasHoles, "a receiver lacks spans, which `forward-gaps` lists");
  }
}

std::string WhoHas(const std::vector<v1::Gap>& gaps) {
  const auto is_other = [&](const v1::Gap& gap) { return gap.child() != gaps.front().child(); };
  return gaps.front().child() + (std::ranges::any_of(gaps, is_other) ? " and others" : "");
}

}  // namespace

LinkState StateOf(const v1::ReplicationStatus& link, bool is_child) {
  using enum LinkState;
  // A parent in between may still have samples to send of a child that has ended.
  if (!link.connected() && (link.retired() || link.ephemeral()) && link.announcing())
    return kCatchingUp;
  if (link.retired()) return kRetired;
  if (link.other_shard()) return kOtherShard;
  if (link.standby()) return kStandby;
  if (!link.connected()) {
    if (TimeOf(link.expected_by()) > WallNow()) return kAwayAsPlanned;
    // The mark is the child's. Its parents are expected back.
    return is_child && link.ephemeral() ? kEnded : kDisconnected;
  }
  if (!link.fault().empty()) return kFault;
  if (link.paused() && link.completion() < 1) return kPaused;
  if (link.deferred_for() != v1::GAP_REASON_UNSPECIFIED) return kPriorityOnly;
  return link.completion() == 1 ? kUpToDate : kCatchingUp;
}

std::string_view NameOf(LinkState state) {
  constexpr std::array kNames{"fault",           "disconnected", "paused",     "priority only",
                              "away as planned", "catching up",  "up to date", "standby",
                              "other shard",     "retired",      "ended"};
  return kNames.at(static_cast<size_t>(state));
}

std::vector<const v1::Target*> SilentTargets(const v1::GetStatusResponse& status) {
  std::set<std::string_view> known;
  for (const auto& link : status.children()) {
    // A child that has ended is no excuse for the parent through which it came.
    const bool has_ended = link.retired() || link.ephemeral();
    if (!has_ended || link.peer() == link.child()) known.insert(link.address());
  }
  for (const auto& link : status.parents()) known.insert(link.address());
  for (const auto& sibling : status.siblings()) known.insert(sibling.address());
  std::vector<const v1::Target*> silent;
  for (const v1::Target& target : status.targets()) {
    if (!target.connected() && !known.contains(target.address())) silent.push_back(&target);
  }
  return silent;
}

Verdict Judge(const Findings& findings) {
  const v1::GetStatusResponse& status = findings.status;
  Verdict verdict{.is_of_child = status.role() == "child"};
  if (!status.store().fault().empty()) Lower(verdict, Verdict::kUnknown, "the store has a fault");
  JudgeLinks(status.children(), /*are_children=*/true, verdict);
  JudgeLinks(status.parents(), /*are_children=*/false, verdict);
  JudgeSources(status, verdict);
  if (!findings.child.empty() &&
      std::ranges::any_of(status.children(), &v1::ReplicationStatus::other_shard)) {
    Lower(verdict, Verdict::kUnknown, "another shard copies " + findings.child);
  }
  if (!findings.pending.empty() && verdict.kind == Verdict::kWhole) {
    Lower(verdict, Verdict::kBehind, "spans of " + WhoHas(findings.pending) + " are pending");
  }
  JudgeEnded(status.children(), verdict);
  JudgeVanished(status.children(), verdict);
  JudgeForwards(findings, verdict);
  if (status.store().scrub().flaw_count() > 0) {
    Lower(verdict, Verdict::kHasHoles, "samples contradict their seals");
  }
  if (!findings.given_up.empty()) {
    Lower(verdict, Verdict::kHasHoles,
          "spans of " + WhoHas(findings.given_up) + " are lost or skipped, which `gaps` lists");
  }
  return verdict;
}

std::string Verdict::ToText() const {
  constexpr std::array kTitles{"Not known to be whole", "Behind", "Not whole"};
  if (kind == kWhole && is_of_child) {
    return "Whole: the parents have all that they ask for. Only they list what they skip.";
  }
  if (kind == kWhole) {
    return absl::StrCat(
        "Whole: nothing is pending, lost or skipped.",
        stands_by ? " Only a sibling that forwards knows what a receiver lacks." : "");
  }
  return absl::StrCat(kTitles.at(kind), ": ", absl::StrJoin(reasons, "; "), ".");
}

}  // namespace gapless::ctl
