#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/ctl/command.h"
#include "common/ctl/text/printer.h"

namespace gapless::ctl {

// Shows `preview`, and asks the question at the terminal. Without one it fails with
// `if_unattended`.
absl::StatusOr<bool> AskConsent(Session& session, const std::string& question,
                                absl::FunctionRef<absl::Status()> preview,
                                const std::string& if_unattended);

// An action that cannot be undone. It shows what would go and asks, unless it has --yes.
class Destructive : public Action {
 public:
  void Declare(Syntax& syntax) final;
  absl::StatusOr<Answer> Run(Session& session) final;

 protected:
  bool is_dry_run() const { return is_dry_run_; }

 private:
  virtual void DeclareOwn(Syntax& /*syntax*/) {}
  // Says what Destroy would do. With `is_json`, it prints the service's answer instead.
  virtual absl::Status Preview(Session& session, const Printer& out, bool is_json) = 0;
  // Such as "Delete them". The server's address is added.
  virtual std::string Question() const = 0;
  virtual absl::Status Destroy(Session& session) = 0;
  // After Destroy has succeeded.
  virtual Answer Outcome() const { return Answer::kYes; }

  bool has_consent_ = false;
  bool is_dry_run_ = false;
};

}  // namespace gapless::ctl
