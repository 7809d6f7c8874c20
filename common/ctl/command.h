#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/flags/flags.h"

namespace gapless::ctl {

class Session;

// How a command that has done its work ends. kNo is for copies that differ, gaps that exist, or a
// question that the user declined.
enum class Answer : uint8_t { kYes, kNo };

inline Answer YesIf(bool condition) { return condition ? Answer::kYes : Answer::kNo; }

// What may follow a command's name. Help and completion are made from it. The placeholders CHILD,
// FILE and DATE, and one such as on|off, tell the shell what to offer.
struct Syntax {
  enum Need : uint8_t { kRequired, kOptional };

  struct Operand {
    flags::Flag flag;  // If it is a list, it takes all words that are left.
    Need need;
  };

  template <typename T>
  void AddOperand(const flags::FlagType<T>& type, Need need, T* destination) {
    flags::FlagSet one("", "");
    one.Add("", "", "", type, destination);
    operands.push_back({one.flags().front(), need});
  }
  void AddOperands(const flags::FlagType<std::string>& type, std::vector<std::string>* destination);
  void AddChild(Need need, std::string* destination);

  std::vector<Operand> operands;
  flags::FlagSet flags{"", ""};
};

// One run of a command.
class Action {
 public:
  virtual ~Action() = default;

  // Names members of the action as destinations, which are filled before Run.
  virtual void Declare(Syntax& /*syntax*/) {}
  // An error's code chooses the exit code, so InvalidArgument is for wrong usage.
  virtual absl::StatusOr<Answer> Run(Session& session) = 0;
};

template <typename T>
std::unique_ptr<Action> Make() {
  return std::make_unique<T>();
}

struct Command {
  std::string name;  // One word, or two as in "bundle make".
  std::string summary;
  std::unique_ptr<Action> (*make)();
  // The method of Admin that it stands for, if any. That name runs the command too.
  std::string rpc;
  std::string default_server = "parent";
};

using Commands = std::vector<Command>;

// In the order of the help. commands/table.cc says how to add one.
const Commands& AllCommands();

}  // namespace gapless::ctl
