#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless::child {

// An alias counts as all that it stands for.
inline constexpr size_t kMaxYamlValues = 1'000'000;
inline constexpr size_t kMaxYamlTextBytes = size_t{64} << 20;
inline constexpr size_t kMaxYamlDepth = 64;

struct YamlNode {
  enum class Kind : uint8_t { kNull, kScalar, kList, kMap };

  struct Entry {
    size_t line = 0;  // Of the key.
    const YamlNode* value = nullptr;
  };

  Kind kind = Kind::kNull;
  bool is_plain = false;  // Only a scalar without quotes can be a number or a truth value.
  size_t line = 0;
  std::string text;
  std::vector<const YamlNode*> items;
  std::map<std::string_view, Entry> entries;
};

// The first document of a YAML text, with aliases and merge keys resolved as Prometheus does it.
struct YamlTree {
  // An error starts with NAME:LINE, and repeats no value.
  static absl::StatusOr<std::unique_ptr<YamlTree>> Parse(std::string_view text,
                                                         const std::string& name);

  std::deque<YamlNode> nodes;
  const YamlNode* root = nullptr;
  bool has_more_documents = false;
};

// A key for a message. Where the space after a colon was forgotten, the value is left out.
std::string QuotedKey(std::string_view key);

}  // namespace gapless::child
