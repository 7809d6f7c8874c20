#include "common/ctl/commands/consent.h"

#include "common/ctl/session.h"

namespace gapless::ctl {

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
    if (!session.terminal().can_ask()) {
      return absl::InvalidArgumentError(
          "this cannot be undone, and there is no terminal to ask on: see what it does with "
          "--dry-run, and then give --yes");
    }
    GAPLESS_RETURN_IF_ERROR(Preview(session, session.err(), /*is_json=*/false));
    if (!session.terminal().Ask(
            absl::StrCat(Question(), " at ", session.connection().server.ToString(), "?"))) {
      session.err().Line("Nothing was changed.");
      return Answer::kNo;
    }
  }
  GAPLESS_RETURN_IF_ERROR(Destroy(session));
  return Outcome();
}

}  // namespace gapless::ctl
