#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/ctl/command.h"
#include "common/ctl/settings.h"

namespace gapless::ctl {

// The program's arguments, sorted into a command, flags and operands. Any words can be sorted,
// since the shell asks about lines that are half typed.
class CommandLine {
 public:
  explicit CommandLine(std::span<const std::string> words);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  // Null if the words name none. They are then all among the operands.
  const Command* command() const { return command_; }
  Action& action() const { return *action_; }
  const Syntax& syntax() const { return syntax_; }
  const std::vector<std::string>& operands() const { return operands_; }
  // The command's own flags, and then the common ones.
  const std::vector<flags::Flag>& known_flags() const { return known_; }
  const flags::Flag* FindFlag(std::string_view word) const;
  // What the operand of this index would fill, or null.
  const flags::Flag* OperandAt(size_t index) const;
  // The last word, if that is a flag which lacks its value.
  const flags::Flag* open_flag() const { return open_flag_; }
  bool wants_help() const { return wants_help_; }
  bool wants_version() const { return wants_version_; }

  // Fills the destinations of the action, or says what is wrong with the words.
  absl::StatusOr<Settings> Read(const flags::FlagSet::Environment& environment) const;
  // Only the common flags, of which it passes over those that are wrong.
  absl::StatusOr<Settings> ReadCommon(const flags::FlagSet::Environment& environment) const;

 private:
  void AddOperand(const std::string& word);
  absl::Status FillOperands() const;

  const Command* command_ = nullptr;
  std::unique_ptr<Action> action_;
  Syntax syntax_;
  Settings unused_;  // The destination of the common flags in `known_`.
  std::vector<flags::Flag> known_;
  std::vector<std::string> flag_words_;  // Each has its value after an equals sign.
  std::vector<std::string> operands_;
  const flags::Flag* open_flag_ = nullptr;
  bool wants_help_ = false;
  bool wants_version_ = false;
};

}  // namespace gapless::ctl
