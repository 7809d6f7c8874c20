#include "common/ctl/program.h"

#include <cstdlib>

#include "common/base/version.h"
#include "common/ctl/command_line.h"
#include "common/ctl/completion.h"
#include "common/ctl/help.h"
#include "common/ctl/interrupt.h"
#include "common/ctl/session.h"

namespace gapless::ctl {
namespace {

enum ExitCode : uint8_t { kFine, kAnswerIsNo, kWrongUsage, kUnreachable, kDenied, kFailed };

ExitCode ExitCodeOf(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
      return kWrongUsage;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return kUnreachable;
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return kDenied;
    default:
      return kFailed;
  }
}

absl::StatusOr<Answer> RunCommand(const CommandLine& line, Terminal& terminal) {
  GAPLESS_ASSIGN_OR_RETURN(const Settings settings, line.Read(std::getenv));
  Session session(settings, terminal);
  terminal.SetProgress("Waiting for the service");
  CatchInterrupts();
  absl::StatusOr<Answer> answer = line.action().Run(session);
  const ExitCode code = ExitCodeOf(answer.status());
  if (settings.passed_over.empty() || (code != kDenied && code != kUnreachable)) return answer;
  return absl::Status(
      answer.status().code(),
      absl::StrCat(answer.status().message(), ". The settings in ", settings.passed_over,
                   " were not used: they name another server"));
}

absl::StatusOr<Answer> Dispatch(std::span<const std::string> arguments, Terminal& terminal) {
  if (!arguments.empty() && arguments.front() == kCompleteWord) {
    PrintCompletions(arguments.subspan(1), terminal);
    return Answer::kYes;
  }
  const CommandLine line(arguments);
  if (line.wants_version()) {
    terminal.out().Line(absl::StrCat("gaplessctl ", ToAbsl(Version())));
  } else if (!line.wants_help()) {
    if (arguments.empty()) PrintOverview(terminal.err());
    return RunCommand(line, terminal);
  } else if (line.command() != nullptr) {
    PrintUsage(*line.command(), line.syntax(), terminal.out());
  } else {
    PrintOverview(terminal.out());
  }
  return Answer::kYes;
}

}  // namespace

int RunProgram(std::span<const std::string> arguments) {
  Terminal terminal;
  absl::StatusOr<Answer> answer = Dispatch(arguments, terminal);
  if (const absl::Status written = terminal.Flush(); answer.ok() && !written.ok()) answer = written;
  if (!answer.ok()) terminal.err().Line("gaplessctl: " + MessageOf(answer.status()));
  PassOnInterrupt();
  if (!answer.ok()) return ExitCodeOf(answer.status());
  return *answer == Answer::kYes ? kFine : kAnswerIsNo;
}

}  // namespace gapless::ctl
