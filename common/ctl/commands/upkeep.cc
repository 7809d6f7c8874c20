#include "absl/strings/str_split.h"
#include "common/ctl/command.h"
#include "common/ctl/connection/routes.h"
#include "common/ctl/json.h"
#include "common/ctl/session.h"
#include "common/ctl/text/amounts.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

class BackupAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::TextFlag("DIRECTORY"), Syntax::kRequired,
                      request_.mutable_directory());
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    if (!request_.directory().starts_with('/')) {
      return absl::InvalidArgumentError(
          "DIRECTORY is on the service's machine: give its whole path, from /");
    }
    session.terminal().SetProgress("Writing the backup");
    GAPLESS_ASSIGN_OR_RETURN(const auto backup, session.Call<v1::BackupResponse>(request_));
    session.Report(backup, absl::StrCat("The service wrote ", ShowBytes(backup.bytes()), " to ",
                                        backup.directory()));
    return Answer::kYes;
  }

 private:
  v1::BackupRequest request_;
};

class ReloadAction final : public Action {
 public:
  absl::StatusOr<Answer> Run(Session& session) override {
    std::string text;
    GAPLESS_RETURN_IF_ERROR(CallRoute(
        session.connection(), "/-/reload",
        {.read = [](std::span<char> /*buffer*/) { return size_t{0}; },
         .write = [&](std::string_view piece) { return http::AppendToBody(piece, kMiB, text); },
         .keep_waiting = [&] { return session.KeepWaiting(); }}));
    if (session.is_json()) {
      session.out().Verbatim(ToJson({{"message", text}}) + "\n");
      return Answer::kYes;
    }
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      session.out().Line(ToStd(line));
    }
    return Answer::kYes;
  }
};

}  // namespace

void AddUpkeepCommands(Commands& commands) {
  commands.push_back({"backup", "Have a service copy its store to a new directory on its machine",
                      Make<BackupAction>, "Backup"});
  commands.push_back({"reload", "Have a service read its configuration again", Make<ReloadAction>});
}

}  // namespace gapless::ctl
