#include "common/ctl/command_line.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"

namespace gapless::ctl {
namespace {

// ListGaps and list-gaps both name the command of that RPC.
const Command* FindCommand(const std::string& name) {
  const std::string joined = absl::StrReplaceAll(name, {{"-", ""}});
  const auto found = std::ranges::find_if(AllCommands(), [&](const Command& command) {
    return command.name == name || (!joined.empty() && absl::EqualsIgnoreCase(command.rpc, joined));
  });
  return found == AllCommands().end() ? nullptr : &*found;
}

absl::Status UnknownCommand(const std::vector<std::string>& words) {
  if (words.empty()) return absl::InvalidArgumentError("no command; --help lists them");
  std::vector<flags::Flag> names;
  std::vector<std::string> longer;
  for (const Command& command : AllCommands()) {
    names.push_back({.name = command.name});
    if (command.name.starts_with(words.front() + " ")) longer.push_back(command.name);
  }
  if (!longer.empty()) {
    return absl::InvalidArgumentError("expected one of: " + absl::StrJoin(longer, ", "));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown command ", Quoted(words.front()),
                   absl::StrReplaceAll(flags::SuggestFlag(names, words.front(), ""),
                                       {{"the flags", "the commands"}})));
}

}  // namespace

CommandLine::CommandLine(std::span<const std::string> words)
    : known_(CommonFlags("parent", unused_).flags()) {
  bool are_flags_over = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const flags::Flag* const flag = FindFlag(word);
    if (are_flags_over || !word.starts_with('-') || word == "-") {
      AddOperand(word);
    } else if (word == "--") {
      are_flags_over = true;
    } else if (word == "--help" || word == "-h") {
      wants_help_ = true;
    } else if (word == "--version") {
      wants_version_ = true;
    } else if (flag == nullptr || flag->kind == flags::Flag::Kind::kSwitch) {
      flag_words_.push_back(word == "-y" ? "--yes" : word);
    } else if (i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      flag_words_.push_back(word + "=" + words[++i]);
    } else {
      flag_words_.push_back(word + "=");
      if (i + 1 == words.size()) open_flag_ = flag;
    }
  }
}

void CommandLine::AddOperand(const std::string& word) {
  if (command_ == nullptr && operands_.empty() && word == "help") {
    wants_help_ = true;
    return;
  }
  operands_.push_back(word);
  if (command_ != nullptr) return;
  command_ = FindCommand(absl::StrJoin(operands_, " "));
  if (command_ == nullptr) return;
  operands_.clear();
  action_ = command_->make();
  action_->Declare(syntax_);
  known_.insert(known_.begin(), syntax_.flags.flags().begin(), syntax_.flags.flags().end());
}

const flags::Flag* CommandLine::FindFlag(std::string_view word) const {
  if (!word.starts_with("--")) return nullptr;
  const auto flag = std::ranges::find(known_, word.substr(2), &flags::Flag::name);
  return flag == known_.end() ? nullptr : &*flag;
}

const flags::Flag* CommandLine::OperandAt(size_t index) const {
  const std::vector<Syntax::Operand>& all = syntax_.operands;
  if (index < all.size()) return &all[index].flag;
  const bool repeats = !all.empty() && all.back().flag.kind == flags::Flag::Kind::kList;
  return repeats ? &all.back().flag : nullptr;
}

absl::Status CommandLine::FillOperands() const {
  const auto wrong = [&](const std::string& what) {
    return absl::InvalidArgumentError(
        absl::StrCat(what, "; `gaplessctl help ", command_->name, "` shows the usage"));
  };
  for (size_t i = 0; i < operands_.size(); ++i) {
    const flags::Flag* const operand = OperandAt(i);
    if (operand == nullptr) {
      return wrong(absl::StrCat("unexpected ", flags::QuotedSetting(operands_[i]),
                                " (a value with a space in it needs quotes)"));
    }
    if (const absl::Status set = operand->set(operands_[i]); !set.ok()) {
      return wrong(absl::StrCat(operand->placeholder, ": ", set.message()));
    }
  }
  if (const size_t next = operands_.size();
      next < syntax_.operands.size() && syntax_.operands[next].need == Syntax::kRequired) {
    return wrong(syntax_.operands[next].flag.placeholder + " is missing");
  }
  return absl::OkStatus();
}

absl::StatusOr<Settings> CommandLine::Read(const flags::FlagSet::Environment& environment) const {
  for (const std::string& word : flag_words_) {
    if (word == "--token" || word.starts_with("--token=")) {
      return absl::InvalidArgumentError(
          "other users can read a command line: put the token in a file, and give --token-file");
    }
  }
  if (command_ == nullptr) return UnknownCommand(operands_);
  flags::Faults faults;
  const flags::Settings given = flags::ReadCommandLine(known_, flag_words_, faults);
  if (!faults.empty()) return faults.front();
  GAPLESS_RETURN_IF_ERROR(Apply(syntax_.flags.flags(), given));
  GAPLESS_RETURN_IF_ERROR(FillOperands());
  return ReadCommon(environment);
}

absl::StatusOr<Settings> CommandLine::ReadCommon(
    const flags::FlagSet::Environment& environment) const {
  flags::Faults ignored;
  return ReadSettings(flags::ReadCommandLine(known_, flag_words_, ignored),
                      command_ == nullptr ? "parent" : command_->default_server, environment);
}

}  // namespace gapless::ctl
