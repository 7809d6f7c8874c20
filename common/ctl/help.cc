#include "common/ctl/help.h"

#include "absl/strings/str_format.h"
#include "common/ctl/settings.h"

namespace gapless::ctl {
namespace {

void PrintEntry(const std::string& name, int name_width, const std::string& text,
                const Printer& out) {
  out.Line(absl::StrFormat("  %-*s  %s", name_width, name, text), name_width + 4);
}

void PrintFlags(const std::string& title, const flags::FlagSet& set, const Printer& out) {
  constexpr int kFlagWidth = 24;
  if (set.flags().empty()) return;
  out.Line();
  out.Line(title);
  for (const flags::Flag& flag : set.flags()) {
    std::string name = "--" + flag.name;
    std::string text = flag.help;
    if (flag.kind != flags::Flag::Kind::kSwitch) {
      absl::StrAppend(&name, " ", flag.placeholder);
      if (!flag.default_text.empty()) absl::StrAppend(&text, " [default: ", flag.default_text, "]");
    }
    if (flag.kind == flags::Flag::Kind::kList) text += " [repeatable]";
    if (name.size() > kFlagWidth) out.Line("  " + std::exchange(name, ""));
    PrintEntry(name, kFlagWidth, text, out);
  }
}

}  // namespace

void PrintOverview(const Printer& out) {
  constexpr int kCommandWidth = 14;
  out.Line("Usage: gaplessctl COMMAND [FLAGS]");
  out.Line();
  out.Line("Inspects and steers a Gapless parent or child. `gaplessctl help COMMAND` says more.");
  out.Line();
  for (const Command& command : AllCommands()) {
    PrintEntry(command.name, kCommandWidth, command.summary, out);
  }
  Settings unused;
  PrintFlags("Flags of every command:", CommonFlags("parent", unused), out);
  out.Line();
  out.Line(
      "The flags down to --config may also be variables, such as GAPLESSCTL_TOKEN_FILE. The "
      "usual config file is ~/.config/gapless/ctl.toml, or else /etc/gapless/ctl.toml.",
      0);
  out.Line(
      "Exit codes: 0 fine, 1 the answer is no, 2 wrong usage, 3 unreachable, 4 denied, "
      "5 failed.",
      0);
}

void PrintUsage(const Command& command, const Syntax& syntax, const Printer& out) {
  std::string usage = "Usage: gaplessctl " + command.name;
  for (const auto& [flag, need] : syntax.operands) {
    const std::string name =
        flag.placeholder + (flag.kind == flags::Flag::Kind::kList ? "..." : "");
    usage += need == Syntax::kRequired ? " " + name : " [" + name + "]";
  }
  out.Line(usage + " [FLAGS]");
  out.Line();
  out.Line(command.summary + ".", 0);
  PrintFlags("Flags:", syntax.flags, out);
  Settings unused;
  PrintFlags("Flags of every command:", CommonFlags(command.default_server, unused), out);
}

}  // namespace gapless::ctl
