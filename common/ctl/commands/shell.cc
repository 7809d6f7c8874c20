#include "common/ctl/command.h"
#include "common/ctl/session.h"
#include "shell_scripts.h"

namespace gapless::ctl {
namespace {

class CompletionAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::ChoiceFlag<const char*>(
                          {{"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}}),
                      Syntax::kRequired, &script_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    session.out().Verbatim(script_);
    return Answer::kYes;
  }

 private:
  const char* script_ = "";
};

}  // namespace

void AddShellCommand(Commands& commands) {
  commands.push_back({"completion", "Print the script that completes gaplessctl in a shell",
                      Make<CompletionAction>});
}

}  // namespace gapless::ctl
