#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.h"

// Figures for people to read. --json has the exact ones.
namespace gapless::ctl {

// 1,483,200
std::string ShowCount(uint64_t count);
// "1 child" or "2 children". Without `plural`, it adds an s.
std::string Counted(uint64_t count, std::string_view noun, std::string_view plural = "");
// 1.5 MiB
std::string ShowBytes(uint64_t bytes);
// The two largest units, such as 3d4h.
std::string ShowLength(Millis length);
std::string ShowSeconds(double seconds);
// Rounds down, so that only all is 100%.
std::string ShowShare(double share);

}  // namespace gapless::ctl
