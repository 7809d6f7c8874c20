#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace gapless::access {

// The rights are independent: kAdmin, for example, does not include kRead.
enum class Right : uint8_t { kSupply, kPull, kWrite, kRead, kAdmin, kSibling, kDelete };

// As the token file spells them, in the order of Right.
inline constexpr std::array<std::string_view, 7> kRightNames{"supply", "pull",    "write", "read",
                                                             "admin",  "sibling", "delete"};

using Rights = std::bitset<kRightNames.size()>;

inline constexpr Rights kAllRights{~0ULL};

inline std::string_view NameOf(Right right) { return kRightNames.at(static_cast<size_t>(right)); }
inline bool Includes(Rights rights, Right right) { return rights.test(static_cast<size_t>(right)); }

}  // namespace gapless::access
