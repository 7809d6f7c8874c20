#include <optional>

#include "absl/strings/str_join.h"
#include "common/ctl/commands/consent.h"
#include "common/ctl/commands/selection.h"
#include "common/ctl/session.h"
#include "common/ctl/text/amounts.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

template <typename Response>
std::string ShowHeld(const Response& held) {
  return Counted(held.samples(), "sample") + " in " + Counted(held.series(), "series", "series");
}

class DeleteAction final : public Destructive {
  void DeclareOwn(Syntax& syntax) override {
    selection_.Declare(syntax, Syntax::kOptional);
    syntax.flags.AddSwitch("all-children", "In place of CHILD: every child of this service",
                           &takes_all_);
  }

  absl::StatusOr<v1::DeleteResponse> Call(Session& session, bool is_dry) {
    if (selection_.child.empty() != takes_all_) {
      return absl::InvalidArgumentError("give either a CHILD or --all-children");
    }
    if (selection_.match.empty()) {
      return absl::InvalidArgumentError(
          "--match is missing; to delete every series, give --match '{__name__=~\".+\"}'");
    }
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::DeleteRequest>(session));
    request.set_all_children(takes_all_);
    request.set_dry_run(is_dry);
    if (shown_end_) *request.mutable_end() = *shown_end_;
    session.terminal().SetProgress(is_dry ? "Counting" : "Deleting");
    return session.Call<v1::DeleteResponse>(request);
  }

  static std::string Describe(const v1::DeleteResponse& deleted, absl::TimeZone zone) {
    return absl::StrCat(ShowHeld(deleted), " of ", Counted(deleted.children(), "child", "children"),
                        ", up to ", ShowTime(deleted.end(), zone), ".");
  }

  absl::Status Preview(Session& session, const Printer& out, bool is_json) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto counted, Call(session, /*is_dry=*/true));
    // What is collected while the user thinks was not shown, and so must stay.
    shown_end_ = counted.end();
    if (is_json) {
      session.PrintJson(counted);
      return absl::OkStatus();
    }
    out.Line("This would delete " + Describe(counted, session.zone()), 0);
    for (const std::string& example : counted.examples()) out.Line("  " + example, 4);
    if (const uint64_t shown = counted.examples_size(); counted.series() > shown) {
      out.Line("  and " + ShowCount(counted.series() - shown) + " more");
    }
    out.Line("The child, siblings and parents above would follow, and may hold more.", 0);
    return absl::OkStatus();
  }

  std::string Question() const override { return "Delete them for good, beginning"; }

  absl::Status Destroy(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto deleted, Call(session, /*is_dry=*/false));
    session.Report(deleted, "Deleted " + Describe(deleted, session.zone()));
    return absl::OkStatus();
  }

  Selection selection_;
  bool takes_all_ = false;
  std::optional<Timestamp> shown_end_;
};

class ForgetAction final : public Destructive {
  void DeclareOwn(Syntax& syntax) override {
    syntax.AddChild(Syntax::kOptional, request_.mutable_child());
    syntax.flags.Add("parent", "In place of CHILD: a parent or a sibling that is gone for good", "",
                     flags::TextFlag("NAME"), request_.mutable_parent());
  }

  absl::StatusOr<v1::ForgetResponse> Call(Session& session, bool is_dry) {
    if (request_.child().empty() == request_.parent().empty()) {
      return absl::InvalidArgumentError("give either a CHILD or --parent NAME");
    }
    request_.set_dry_run(is_dry);
    return session.Call<v1::ForgetResponse>(request_);
  }

  absl::Status Preview(Session& session, const Printer& out, bool is_json) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto held, Call(session, /*is_dry=*/true));
    if (is_json) {
      session.PrintJson(held);
    } else if (request_.child().empty()) {
      out.Line(absl::StrCat("This would stop keeping the samples of ",
                            Counted(held.children(), "child", "children"), " for ",
                            request_.parent(), ", and stop waiting for it."),
               0);
    } else {
      out.Line(
          absl::StrCat("This would delete this copy of ", request_.child(), ", ", ShowHeld(held),
                       ", and refuse the child until `resync`. ",
                       held.copied_by().empty()
                           ? "No sibling is known to have it all, so it may be the only copy."
                           : "It is all on " + absl::StrJoin(held.copied_by(), ", ") + " too."),
          0);
    }
    return absl::OkStatus();
  }

  std::string Question() const override { return "Forget " + request_.child() + request_.parent(); }

  absl::Status Destroy(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto held, Call(session, /*is_dry=*/false));
    session.Report(held, request_.child().empty() ? absl::StrCat("Forgot ", request_.parent(), ".")
                                                  : absl::StrCat("Forgot ", request_.child(), ", ",
                                                                 ShowHeld(held), "."));
    return absl::OkStatus();
  }

  v1::ForgetRequest request_;
};

class PurgeAction final : public Destructive {
  absl::Status Preview(Session& session, const Printer& out, bool is_json) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto status,
                             session.Call<v1::GetStatusResponse>(v1::GetStatusRequest()));
    const v1::PendingRemoval& removal = status.store().pending_removal();
    if (is_json) {
      session.PrintJson(removal);
    } else if (!status.store().has_pending_removal()) {
      out.Line("No lowered limit is known to be waiting.");
    } else {
      out.Line(absl::StrCat("This would remove about ", Counted(removal.samples(), "sample"),
                            ", or ", ShowBytes(removal.bytes()), ", which otherwise stay until ",
                            ShowTime(removal.due(), session.zone()), "."),
               0);
    }
    return absl::OkStatus();
  }

  std::string Question() const override { return "Purge"; }

  absl::Status Destroy(Session& session) override {
    session.terminal().SetProgress("Purging");
    GAPLESS_ASSIGN_OR_RETURN(const auto purged,
                             session.Call<v1::PurgeResponse>(v1::PurgeRequest()));
    session.Report(purged, "Removed " + Counted(purged.removed_samples(), "sample") + ".");
    return absl::OkStatus();
  }
};

}  // namespace

void AddRemovalCommands(Commands& commands) {
  commands.push_back(
      {"delete", "Remove some series from every store, for good", Make<DeleteAction>, "Delete"});
  commands.push_back({"forget", "Remove one parent's copy of a child, or give up on a parent",
                      Make<ForgetAction>, "Forget"});
  commands.push_back({"purge", "Remove now what a lowered retention or cap is waiting to remove",
                      Make<PurgeAction>, "Purge"});
}

}  // namespace gapless::ctl
