#include "common/ctl/commands/consent.h"

#include "common/ctl/session.h"

namespace gapless::ctl {

absl::StatusOr<bool> AskConsent(Session& session, const std::string& question,
                                absl::FunctionRef<absl::Status()> preview,
                                const std::string& if_unattended) {
  if (!session.terminal().can_ask()) return absl::InvalidArgumentError(if_unattended);
  GAPLESS_RETURN_IF_ERROR(preview());
  if (session.terminal().Ask(question)) return true;
  session.err().Line("Nothing was changed.");
  return false;
}

void Destructive::Declare(Syntax& syntax) {
  DeclareOwn(syntax);
  syntax.flags.AddSwitch("dry-run", "Only show what would go", &is_dry_run_);
  syntax.flags.AddSwitch("yes", "Do not ask", &has_consent_);
}

absl::StatusOr<Answer> Destructive::Run(Session& session) {
  if (is_dry_run_) {
    GAPLESS_RETURN_IF_ERROR(Preview(session, session.out(), session.is_json()));
    return Answer::kYes;
  }
  if (!has_consent_) {
    GAPLESS_ASSIGN_OR_RETURN(
        const bool agrees,
        AskConsent(
            session, absl::StrCat(Question(), " at ", session.connection().server.ToString(), "?"),
            [&] { return Preview(session, session.err(), /*is_json=*/false); },
            "this cannot be undone, and there is no terminal to ask on: see what it does with "
            "--dry-run, and then give --yes"));
    if (!agrees) return Answer::kNo;
  }
  GAPLESS_RETURN_IF_ERROR(Destroy(session));
  return Outcome();
}

}  // namespace gapless::ctl
