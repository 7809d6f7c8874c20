#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "common/base/clock.h"
#include "common/ctl/command.h"
#include "common/ctl/commands/status_view.h"
#include "common/ctl/commands/verdict.h"
#include "common/ctl/interrupt.h"
#include "common/ctl/session.h"
#include "common/ctl/text/dates.h"

namespace gapless::ctl {
namespace {

constexpr Millis kStatusPatience = std::chrono::seconds(30);
constexpr Millis kLongestAnswer = std::chrono::seconds(3);
constexpr size_t kUsualRows = 20;
// GetStatus lists no more children than this.
constexpr int kChildrenInStatus = 1000;
constexpr uint32_t kSampledGaps = 100;

absl::Status AddUnlistedChildren(Session& session, v1::GetStatusResponse& status) {
  std::set<std::string> listed;
  for (const v1::ReplicationStatus& link : status.children()) listed.insert(link.child());
  const auto take = [&](const v1::ListChildrenResponse& page) {
    for (const v1::Child& child : page.children()) {
      if (child.has_replication() && !listed.contains(child.name())) {
        *status.add_children() = child.replication();
      }
    }
    return true;
  };
  return session.ForEachPage<v1::ListChildrenResponse>(v1::ListChildrenRequest(), take,
                                                       kStatusPatience);
}

// What concerns only other children must not keep a script waiting for this one.
void NarrowTo(const std::string& child, v1::GetStatusResponse& status) {
  const auto keep = [](auto& list, auto is_kept) {
    list.erase(std::stable_partition(list.begin(), list.end(), is_kept), list.end());
  };
  const auto is_of_child = [&](const v1::ReplicationStatus& link) { return link.child() == child; };
  keep(*status.mutable_children(), is_of_child);
  keep(*status.mutable_parents(), is_of_child);
  if (status.store().scrub().flaw_count() > 0) {
    v1::ScrubStatus& scrub = *status.mutable_store()->mutable_scrub();
    // Those that are not listed may be this child's.
    const uint64_t unlisted = scrub.flaw_count() - scrub.flaws_size();
    keep(*scrub.mutable_flaws(), [&](const auto& flaw) { return flaw.child() == child; });
    scrub.set_flaw_count(unlisted + scrub.flaws_size());
  }
  if (status.role() == "child") return;
  keep(*status.mutable_targets(), [](const v1::Target& target) { return target.sibling(); });
  status.clear_discovery();
  status.clear_forwards();
  keep(*status.mutable_access()->mutable_denials(),
       [&](const v1::Denial& denial) { return denial.child() == child; });
  v1::SitesStatus& sites = *status.mutable_sites();
  keep(*sites.mutable_waiting_sites(), [&](const v1::Site& site) { return site.child() == child; });
  sites.set_waiting(sites.waiting_sites_size());
  if (!status.children().empty()) sites.clear_fault();
}

absl::Status AddGaps(Session& session, const std::string& child, v1::GapState state,
                     std::vector<v1::Gap>& gaps) {
  v1::ListGapsRequest request;
  request.set_child(child);
  request.set_state(state);
  request.set_page_size(kSampledGaps);
  const auto take = [&](const v1::ListGapsResponse& page) {
    gaps.insert(gaps.end(), page.gaps().begin(), page.gaps().end());
    return page.gaps().empty();
  };
  return session.ForEachPage<v1::ListGapsResponse>(request, take, kStatusPatience);
}

absl::StatusOr<Findings> Examine(Session& session, const std::string& child) {
  Findings found{.child = child};
  GAPLESS_ASSIGN_OR_RETURN(
      found.status, session.Call<v1::GetStatusResponse>(v1::GetStatusRequest(), kStatusPatience));
  if (found.status.children_size() >= kChildrenInStatus) {
    GAPLESS_RETURN_IF_ERROR(AddUnlistedChildren(session, found.status));
  }
  if (!child.empty()) NarrowTo(child, found.status);
  // The store knows nothing of a site that has never connected.
  if (!child.empty() && found.status.children().empty() && found.status.sites().waiting() > 0) {
    return found;
  }
  // A store that has a fault may not be able to list its gaps, and the fault must still be shown.
  absl::Status listed = AddGaps(session, child, v1::GAP_STATE_PENDING, found.pending);
  for (const v1::GapState state : {v1::GAP_STATE_LOST, v1::GAP_STATE_SKIPPED}) {
    if (listed.ok()) listed = AddGaps(session, child, state, found.given_up);
  }
  if (listed.ok() && !found.status.forwards().empty()) {
    v1::ListForwardGapsRequest request;
    request.set_page_size(1);
    const auto take = [&](const v1::ListForwardGapsResponse& page) {
      found.forward_gaps.assign(page.gaps().begin(), page.gaps().end());
      return page.gaps().empty();
    };
    listed = session.ForEachPage<v1::ListForwardGapsResponse>(request, take, kStatusPatience);
  }
  if (!listed.ok() && found.status.store().fault().empty()) return listed;
  return found;
}

class StatusAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kOptional, &child_);
    syntax.flags.AddSwitch("watch", "Go on showing it, until Ctrl-C", &watches_);
    syntax.flags.AddSwitch("wait", "End only when it is whole, or nothing more is to come",
                           &waits_);
    syntax.flags.Add("interval", "How often those two ask", "1s",
                     flags::DurationFlag({Millis(50), std::chrono::hours(24)}), &interval_);
    syntax.flags.AddSwitch("all", "On a terminal too, show every row of each list", &shows_all_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    absl::StatusOr<Findings> found = Examine(session, child_);
    if (watches_ || waits_) {
      const absl::Status ended = Follow(session, found);
      if (IsInterrupted()) return Answer::kNo;
      GAPLESS_RETURN_IF_ERROR(ended);
    }
    GAPLESS_RETURN_IF_ERROR(found.status());
    const Verdict verdict = Judge(*found);
    if (!watches_ && session.is_json()) {
      session.PrintJson(found->status);
    } else if (!watches_) {
      const bool is_short = session.out().width() != 0 && !shows_all_;
      PrintStatus(found->status, verdict, session.zone(),
                  is_short ? kUsualRows : std::numeric_limits<size_t>::max(), session.out());
    }
    return YesIf(verdict.kind == Verdict::kWhole);
  }

 private:
  // It outlasts a restart of the service, and waits for a child that is not known yet.
  absl::Status Follow(Session& session, absl::StatusOr<Findings>& found) {
    while (found.ok() || absl::IsUnavailable(found.status()) || absl::IsAborted(found.status()) ||
           absl::IsNotFound(found.status())) {
      const Verdict verdict =
          found.ok() ? Judge(*found) : Verdict{Verdict::kUnknown, {MessageOf(found.status())}};
      const std::string summary = found.ok() ? SummaryOf(found->status, verdict) : verdict.ToText();
      session.terminal().SetProgress(watches_ ? "" : summary);
      if (watches_) Show(session, found, verdict, summary);
      GAPLESS_RETURN_IF_ERROR(session.terminal().Flush());
      if (waits_ && verdict.kind >= Verdict::kHasHoles) return absl::OkStatus();
      // After --timeout the last answer stands, unless the service has hung since.
      if (const absl::Status slept = session.Sleep(interval_); !slept.ok())
        return absl::IsDeadlineExceeded(slept) ? absl::OkStatus() : slept;
      const Instant asked = MonotonicNow();
      absl::StatusOr<Findings> next = Examine(session, child_);
      if (absl::IsDeadlineExceeded(next.status()))
        return MonotonicNow() < asked + kLongestAnswer ? absl::OkStatus() : next.status();
      found = std::move(next);
    }
    return found.status();
  }

  void Show(Session& session, const absl::StatusOr<Findings>& found, const Verdict& verdict,
            const std::string& summary) {
    const std::string now =
        FormatDate(std::chrono::floor<std::chrono::seconds>(WallNow()), session.zone());
    const bool has_changed = std::exchange(last_summary_, summary) != summary;
    if (session.is_json() && found.ok()) return session.PrintJson(found->status);
    if (session.is_json() || !session.terminal().can_redraw()) {
      if (has_changed)
        (session.is_json() ? session.err() : session.out()).Line(now + "  " + summary);
      return;
    }
    // The lists get shorter until all of them fit the screen.
    std::string frame;
    const Printer printer([&](std::string_view text) { frame += text; }, session.out().width());
    const size_t height = session.terminal().height();
    for (size_t rows = height; rows > 0; --rows) {
      frame.clear();
      printer.Line(now);
      found.ok() ? PrintStatus(found->status, verdict, session.zone(), rows, printer)
                 : printer.Line(summary);
      if (shows_all_ || std::cmp_less(std::ranges::count(frame, '\n'), height)) break;
    }
    session.terminal().Redraw(frame);
  }

  std::string child_;
  bool watches_ = false;
  bool waits_ = false;
  bool shows_all_ = false;
  Millis interval_{};
  std::string last_summary_;
};

}  // namespace

void AddStatusCommand(Commands& commands) {
  commands.push_back({"status", "Say whether everything is whole, and what stands in the way",
                      Make<StatusAction>, "GetStatus"});
}

}  // namespace gapless::ctl
