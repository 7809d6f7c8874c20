#include "common/ctl/completion.h"

#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/ctl/command_line.h"
#include "common/ctl/session.h"
#include "common/ctl/text/display.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

// The shell stands still meanwhile.
constexpr Millis kCompletionTimeout{3000};

// Each word with its meaning.
using Offers = std::map<std::string, std::string>;

Offers OfferChildren(const CommandLine& line, Terminal& terminal) {
  absl::StatusOr<Settings> settings = line.ReadCommon(std::getenv);
  if (!settings.ok()) return {};
  if (settings->timeout == Millis(0)) settings->timeout = kCompletionTimeout;
  Offers offers;
  const auto take = [&](const v1::ListChildrenResponse& page) {
    for (const v1::Child& child : page.children()) offers[child.name()];
    return true;
  };
  Session session(*settings, terminal);
  session.ForEachPage<v1::ListChildrenResponse>(v1::ListChildrenRequest(), take).IgnoreError();
  return offers;
}

Offers OfferValues(const flags::Flag& flag, const CommandLine& line, Terminal& terminal) {
  if (flag.placeholder == "CHILD") return OfferChildren(line, terminal);
  if (flag.placeholder == "DATE") return {{"now", ""}, {"today", ""}, {"yesterday", ""}};
  if (flag.placeholder == "ZONE") return {{"local", ""}, {"UTC", ""}};
  Offers offers;
  for (const absl::string_view choice : absl::StrSplit(flag.placeholder, '|')) {
    if (absl::ascii_islower(choice.front())) offers[std::string(choice)];
  }
  return offers;
}

Offers OfferCommands(const CommandLine& line) {
  const std::string begun =
      line.operands().empty() ? "" : absl::StrJoin(line.operands(), " ") + " ";
  Offers offers;
  for (const Command& command : AllCommands()) {
    if (!command.name.starts_with(begun)) continue;
    const std::string rest = command.name.substr(begun.size());
    const std::string word = rest.substr(0, rest.find(' '));
    offers[word] = word == rest ? command.summary : "";
  }
  return offers;
}

}  // namespace

void PrintCompletions(std::span<const std::string> words, Terminal& terminal) {
  if (words.empty()) return;
  const CommandLine line(words.first(words.size() - 1));
  const std::string& typed = words.back();
  std::string prefix;
  const flags::Flag* valued = nullptr;
  Offers offers;
  if (line.open_flag() != nullptr) {
    valued = line.open_flag();
  } else if (const size_t equals = typed.find('=');
             typed.starts_with("--") && equals != std::string::npos) {
    prefix = typed.substr(0, equals + 1);
    valued = line.FindFlag(typed.substr(0, equals));
  } else if (typed.starts_with('-')) {
    for (const flags::Flag& flag : line.known_flags()) offers["--" + flag.name] = flag.help;
    offers["--help"] = "Show the usage";
  } else if (line.command() == nullptr) {
    offers = OfferCommands(line);
  } else {
    valued = line.OperandAt(line.operands().size());
  }
  if (valued != nullptr) offers = OfferValues(*valued, line, terminal);
  const Printer out = terminal.out();
  out.Verbatim(valued != nullptr && valued->placeholder == "FILE" ? "files\n" : "words\n");
  for (const auto& [word, meaning] : offers) {
    if ((prefix + word).starts_with(typed) && Harmless(word) == word) {
      out.Verbatim(absl::StrCat(prefix, word, "\t", meaning, "\n"));
    }
  }
}

}  // namespace gapless::ctl
