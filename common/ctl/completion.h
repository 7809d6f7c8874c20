#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/ctl/terminal.h"

namespace gapless::ctl {

// The scripts of shells/ run `gaplessctl __complete WORDS...`, so they never go out of date.
inline constexpr std::string_view kCompleteWord = "__complete";

// The last word is the one being typed, and may be empty. The first line of the output is "files"
// if the shell is to offer those, and else "words". Each further line has a word, a tab and its
// meaning.
void PrintCompletions(std::span<const std::string> words, Terminal& terminal);

}  // namespace gapless::ctl
