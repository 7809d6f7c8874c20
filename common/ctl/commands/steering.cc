#include "common/ctl/commands/selection.h"
#include "common/ctl/session.h"
#include "common/ctl/text/amounts.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

class PauseAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kRequired, request_.mutable_child());
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto paused, session.Call<v1::PauseResponse>(request_));
    session.Report(paused, "The backfill of " + request_.child() + " is paused. Live rows go on.");
    return Answer::kYes;
  }

 private:
  v1::PauseRequest request_;
};

class ResumeAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kRequired, request_.mutable_child());
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto resumed, session.Call<v1::ResumeResponse>(request_));
    session.Report(resumed, "The backfill of " + request_.child() + " goes on.");
    return Answer::kYes;
  }

 private:
  v1::ResumeRequest request_;
};

class ResyncAction final : public Action {
 public:
  void Declare(Syntax& syntax) override { selection_.Declare(syntax, Syntax::kRequired); }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto request, selection_.ToRequest<v1::ResyncRequest>(session));
    GAPLESS_ASSIGN_OR_RETURN(const auto begun, session.Call<v1::ResyncResponse>(request));
    session.Report(begun, "What differs of " + request.child() +
                              " is being fetched. `status --watch` follows that.");
    return Answer::kYes;
  }

 private:
  Selection selection_;
};

class ResendAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    selection_.Declare(syntax, Syntax::kRequired);
    syntax.flags.Add("receiver", "Which one, if there are several", "", flags::TextFlag("URL"),
                     &receiver_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::ResendRequest>(session));
    request.set_receiver(receiver_);
    GAPLESS_ASSIGN_OR_RETURN(const auto queued, session.Call<v1::ResendResponse>(request));
    session.Report(queued, Counted(queued.series(), "series", "series") + " will be sent again.");
    return Answer::kYes;
  }

 private:
  Selection selection_;
  std::string receiver_;
};

class RetireAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kRequired, request_.mutable_child());
    syntax.flags.AddSwitch("undo", "Expect the child again", &undoes_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    request_.set_undo(undoes_);
    GAPLESS_ASSIGN_OR_RETURN(const auto retired, session.Call<v1::RetireResponse>(request_));
    std::string sentence =
        request_.child() + (undoes_ ? " is expected again." : " is retired. Its history stays.");
    if (!undoes_ && retired.pending_chart_seconds() > 0) {
      absl::StrAppend(&sentence, " ", ShowSeconds(retired.pending_chart_seconds()),
                      " of its charts are still pending, which only a sibling can bring now. "
                      "`skip` gives that up.");
    }
    session.Report(retired, sentence);
    return Answer::kYes;
  }

 private:
  v1::RetireRequest request_;
  bool undoes_ = false;
};

class SetMeteredAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::ChoiceFlag<Mode>({{"on", kOn}, {"off", kOff}, {"free", kFree}}),
                      Syntax::kRequired, &mode_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    v1::SetMeteredRequest request;
    request.set_metered(mode_ == kOn);
    request.set_free(mode_ == kFree);
    GAPLESS_ASSIGN_OR_RETURN(const auto set, session.Call<v1::SetMeteredResponse>(request));
    session.Report(set, mode_ == kOn    ? "The link is metered: only priority series cross it."
                        : mode_ == kOff ? "The link is not metered."
                                        : "The link is free: no budget or interval holds it back.");
    return Answer::kYes;
  }

 private:
  enum Mode : uint8_t { kOn, kOff, kFree };

  Mode mode_ = kOn;
};

}  // namespace

void AddSteeringCommands(Commands& commands) {
  commands.push_back({"pause", "Stop a child's backfill", Make<PauseAction>, "Pause"});
  commands.push_back({"resume", "Let a child's backfill go on", Make<ResumeAction>, "Resume"});
  commands.push_back({"resync", "Fetch what differs from the source; undo skip and forget",
                      Make<ResyncAction>, "Resync"});
  commands.push_back(
      {"resend", "Send samples to a receiver of --forward again", Make<ResendAction>, "Resend"});
  commands.push_back({"retire", "Say that a child is gone for good, and keep its history",
                      Make<RetireAction>, "Retire"});
  commands.push_back({"set-metered", "Switch a child's link between metered, not metered and free",
                      Make<SetMeteredAction>, "SetMetered", "child"});
}

}  // namespace gapless::ctl
