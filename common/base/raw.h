#pragma once

#include <type_traits>

namespace gapless {

// The number behind an enum or an id.
template <typename Id>
constexpr std::underlying_type_t<Id> Raw(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

}  // namespace gapless
