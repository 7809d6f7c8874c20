#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "common/tables/tables.h"

namespace gapless::tables {

// Numbers in keys are big-endian, so that they sort by value.
inline void AppendBigEndian(std::string& key, uint64_t number, int bytes) {
  for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8) {
    key.push_back(static_cast<char>(number >> shift));
  }
}

inline uint64_t ConsumeBigEndian(std::string_view& key, size_t bytes) {
  uint64_t number = 0;
  for (const char byte : key.substr(0, bytes)) number = number << 8 | static_cast<uint8_t>(byte);
  key.remove_prefix(bytes);
  return number;
}

// Numbered keys of the state table that the tables write themselves. No key of the store starts
// with the same letter.
struct ReservedKeys {
  std::string Key(uint64_t number) const {
    std::string key{letter, 0, 0, 0, 0};
    AppendBigEndian(key, number, sizeof(number));
    return key;
  }

  // 0 for a key of the wrong length.
  uint64_t NumberOf(std::string_view key) const {
    if (key.size() != Key(0).size()) return 0;
    key.remove_prefix(key.size() - sizeof(uint64_t));
    return ConsumeBigEndian(key, sizeof(uint64_t));
  }

  KeyRange All() const {
    return {Table::kState, Key(0), Key(std::numeric_limits<uint64_t>::max())};
  }

  char letter;
};

inline constexpr ReservedKeys kDamageKeys{'a'};
inline constexpr ReservedKeys kCommitKeys{'b'};

}  // namespace gapless::tables
