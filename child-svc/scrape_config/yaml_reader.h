#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "child-svc/scrape_config/yaml_tree.h"
#include "common/base/time.h"

namespace gapless::child {

class YamlValue;

// Reads typed values from YAML by the rules of Prometheus's library. After a fault, reading goes
// on with empty values, and status() has the first fault. So only the end needs a check.
class YamlFile {
 public:
  YamlFile(std::string_view text, std::string path);

  YamlValue root();
  const absl::Status& status() const { return status_; }
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  friend class YamlValue;

  const std::string path_;
  std::unique_ptr<YamlTree> tree_;
  absl::Status status_;
  std::vector<std::string> notices_;
};

// What a key has, or an item of a list. It may be absent. A key with nothing after it is null,
// which reads as zero, false or empty, and not as the default.
class YamlValue {
 public:
  bool is_present() const { return node_ != nullptr; }
  bool is_set() const { return is_present() && node_->kind != YamlNode::Kind::kNull; }
  bool is_empty_list() const;
  std::string_view key() const { return key_; }

  // The argument is for a value that is absent.
  std::string Text(std::string_view absent = "") const;
  bool Bool(bool absent = false) const;
  Millis Duration(Millis absent = {}) const;
  double Number() const;
  uint64_t Count() const;
  uint64_t Size() const;

  // Relative to the file's directory.
  std::string Path() const;
  // Likewise, for ListMatches(). Only its last part may have a star.
  std::string PathPattern() const;

  std::vector<YamlValue> Items() const;
  std::vector<std::string> Texts() const;
  std::vector<YamlValue> Entries() const;

  // Both put FILE:LINE in front.
  void Fail(const std::string& problem) const;
  void Notice(const std::string& text) const;
  bool has_failed() const { return !file_->status_.ok(); }

 private:
  friend class YamlFile;
  friend class YamlKeys;

  YamlValue(YamlFile* file, const YamlNode* node, std::string_view key, size_t line)
      : file_(file), node_(node), key_(key), line_(line) {}

  // Whether it is set, and of that kind. Another kind is a fault.
  bool Is(YamlNode::Kind kind, const char* expected) const;
  void Expected(const char* expected) const;

  YamlFile* file_;
  const YamlNode* node_;
  std::string_view key_;  // An item has its list's.
  size_t line_;
};

// A map with fixed keys.
class YamlKeys {
 public:
  explicit YamlKeys(const YamlValue& map);

  YamlValue operator[](std::string_view key);

  // For a setting that Prometheus has, and that would change what is collected.
  void Unsupported(std::string_view key);
  // For one that would not.
  void Ignored(std::string_view key, const char* reason);
  // Call it when all keys have been asked for, and before any complaint that one is missing.
  void RefuseOthers() const;

 private:
  const YamlValue map_;
  std::set<std::string_view> asked_;
};

}  // namespace gapless::child
