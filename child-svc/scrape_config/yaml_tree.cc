#include "child-svc/scrape_config/yaml_tree.h"

#include <yaml.h>

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::child {
namespace {

std::string TextOf(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// Prometheus's parser is a translation of libyaml, so the two agree on the syntax.
class TreeBuilder {
 public:
  TreeBuilder(std::string_view text, const std::string& name, YamlTree& tree)
      : text_(text.empty() ? "\n" : text), name_(name), tree_(tree) {
    GAPLESS_CHECK(yaml_parser_initialize(&parser_) == 1);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()),
                                 text_.size());
  }
  TreeBuilder(const TreeBuilder&) = delete;
  TreeBuilder& operator=(const TreeBuilder&) = delete;
  ~TreeBuilder() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  absl::Status Build() {
    GAPLESS_RETURN_IF_ERROR(Advance());
    GAPLESS_RETURN_IF_ERROR(Advance());
    if (event_.type == YAML_STREAM_END_EVENT) {
      tree_.root = &tree_.nodes.emplace_back();
      return absl::OkStatus();
    }
    GAPLESS_RETURN_IF_ERROR(Advance());
    GAPLESS_ASSIGN_OR_RETURN(tree_.root, ReadNode(1));
    tree_.has_more_documents = !Advance().ok() || event_.type != YAML_STREAM_END_EVENT;
    return absl::OkStatus();
  }

 private:
  using Kind = YamlNode::Kind;

  struct Anchor {
    const YamlNode* node = nullptr;
    size_t values = 0;
    size_t bytes = 0;
    size_t height = 0;
  };

  absl::Status Fault(size_t line, const std::string& problem) const {
    return absl::InvalidArgumentError(absl::StrCat(name_, ":", line, ": ", problem));
  }
  size_t line() const { return event_.start_mark.line + 1; }

  absl::Status Advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 1) return absl::OkStatus();
    const size_t lines_before =
        parser_.error == YAML_READER_ERROR
            ? std::ranges::count(text_.substr(0, parser_.problem_offset), '\n')
            : parser_.problem_mark.line;
    std::string problem = parser_.problem == nullptr ? "no memory" : parser_.problem;
    if (parser_.context != nullptr) {
      absl::StrAppend(&problem, " ", parser_.context, " from line ", parser_.context_mark.line + 1);
    }
    return Fault(lines_before + 1, absl::StrCat("not valid YAML: ", problem));
  }

  absl::Status Count(size_t values, size_t bytes, size_t depth) {
    values_ += values;
    bytes_ += bytes;
    deepest_ = std::max(deepest_, depth);
    if (values_ <= kMaxYamlValues && bytes_ <= kMaxYamlTextBytes && depth <= kMaxYamlDepth) {
      return absl::OkStatus();
    }
    return Fault(line(), absl::StrCat("with its aliases spelled out, a file may have ",
                                      kMaxYamlValues, " values, ", FormatSize(kMaxYamlTextBytes),
                                      " of text and ", kMaxYamlDepth, " levels"));
  }

  // Reads the node that starts at the present event, and goes on to the event after it.
  absl::StatusOr<const YamlNode*> ReadNode(size_t depth) {
    if (event_.type == YAML_ALIAS_EVENT) return ReadAlias(depth);
    const size_t values_before = values_;
    const size_t bytes_before = bytes_;
    const size_t deepest_before = std::exchange(deepest_, 0);
    GAPLESS_RETURN_IF_ERROR(Count(1, 0, depth));
    YamlNode& node = tree_.nodes.emplace_back();
    node.line = line();
    std::string anchor;
    if (event_.type == YAML_SCALAR_EVENT) {
      anchor = TextOf(event_.data.scalar.anchor);
      GAPLESS_RETURN_IF_ERROR(ReadScalar(node));
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      anchor = TextOf(event_.data.sequence_start.anchor);
      GAPLESS_RETURN_IF_ERROR(ReadList(node, depth));
    } else {
      anchor = TextOf(event_.data.mapping_start.anchor);
      GAPLESS_RETURN_IF_ERROR(ReadMap(node, depth));
    }
    if (!anchor.empty()) {
      anchors_[anchor] = {&node, values_ - values_before, bytes_ - bytes_before, deepest_ - depth};
    }
    deepest_ = std::max(deepest_, deepest_before);
    GAPLESS_RETURN_IF_ERROR(Advance());
    return &node;
  }

  absl::StatusOr<const YamlNode*> ReadAlias(size_t depth) {
    // The name is not shown, since it may be a password that starts with a star.
    const auto found = anchors_.find(TextOf(event_.data.alias.anchor));
    if (found == anchors_.end()) return Fault(line(), "no anchor ends before this alias");
    const Anchor& anchor = found->second;
    GAPLESS_RETURN_IF_ERROR(Count(anchor.values, anchor.bytes, depth + anchor.height));
    GAPLESS_RETURN_IF_ERROR(Advance());
    return anchor.node;
  }

  absl::Status ReadScalar(YamlNode& node) {
    const auto& scalar = event_.data.scalar;
    const std::string tag = TextOf(scalar.tag);
    const bool is_typed = tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG || tag == YAML_BOOL_TAG ||
                          tag == YAML_NULL_TAG;
    if (!tag.empty() && tag != YAML_STR_TAG && !is_typed) {
      return Fault(line(), "a value that starts with ! needs quotes, and such tags are not known");
    }
    node.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    node.is_plain = is_typed || (tag.empty() && scalar.style == YAML_PLAIN_SCALAR_STYLE);
    const std::string& text = node.text;
    const bool is_null = node.is_plain && (text.empty() || text == "~" || text == "null" ||
                                           text == "Null" || text == "NULL");
    node.kind = is_null ? Kind::kNull : Kind::kScalar;
    if (is_null) node.text.clear();
    return Count(0, scalar.length, 0);
  }

  absl::Status ReadList(YamlNode& node, size_t depth) {
    node.kind = Kind::kList;
    GAPLESS_RETURN_IF_ERROR(Advance());
    while (event_.type != YAML_SEQUENCE_END_EVENT) {
      GAPLESS_ASSIGN_OR_RETURN(const YamlNode* item, ReadNode(depth + 1));
      node.items.push_back(item);
    }
    return absl::OkStatus();
  }

  absl::Status ReadMap(YamlNode& node, size_t depth) {
    node.kind = Kind::kMap;
    std::set<std::string_view> written;
    GAPLESS_RETURN_IF_ERROR(Advance());
    while (event_.type != YAML_MAPPING_END_EVENT) {
      const size_t key_line = line();
      GAPLESS_ASSIGN_OR_RETURN(const YamlNode* key, ReadNode(depth + 1));
      GAPLESS_ASSIGN_OR_RETURN(const YamlNode* value, ReadNode(depth + 1));
      if (key->kind != Kind::kScalar) return Fault(key_line, "a key must be text");
      if (key->is_plain && key->text == "<<") {
        GAPLESS_RETURN_IF_ERROR(Merge(*value, key_line, node));
      } else if (written.insert(key->text).second) {
        GAPLESS_RETURN_IF_ERROR(Put(key->text, {key_line, value}, node));
      } else {
        return Fault(key_line, absl::StrCat("the key ", QuotedKey(key->text), " is repeated"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Merge(const YamlNode& from, size_t key_line, YamlNode& into) {
    std::vector<const YamlNode*> maps(from.items.rbegin(), from.items.rend());
    if (from.kind != Kind::kList) maps = {&from};
    for (const YamlNode* map : maps) {
      if (map->kind != Kind::kMap) return Fault(key_line, "<< takes a map, or a list of maps");
      for (const auto& [key, entry] : map->entries) GAPLESS_RETURN_IF_ERROR(Put(key, entry, into));
    }
    return absl::OkStatus();
  }

  // Prometheus departs from YAML's rules for merging: what comes later in the map wins, even if it
  // is merged in, and a map adds to the map that it meets.
  absl::Status Put(std::string_view key, YamlNode::Entry entry, YamlNode& into) {
    YamlNode::Entry& place = into.entries[key];
    if (place.value != nullptr && place.value->kind == Kind::kMap &&
        entry.value->kind == Kind::kMap) {
      GAPLESS_RETURN_IF_ERROR(Count(place.value->entries.size(), 0, 0));
      YamlNode& both = tree_.nodes.emplace_back(*place.value);
      GAPLESS_RETURN_IF_ERROR(Merge(*entry.value, entry.line, both));
      entry.value = &both;
    }
    place = entry;
    return absl::OkStatus();
  }

  const std::string_view text_;
  const std::string& name_;
  YamlTree& tree_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, Anchor> anchors_;
  size_t values_ = 0;
  size_t bytes_ = 0;
  size_t deepest_ = 0;  // Within the node that is being read.
};

}  // namespace

absl::StatusOr<std::unique_ptr<YamlTree>> YamlTree::Parse(std::string_view text,
                                                          const std::string& name) {
  auto tree = std::make_unique<YamlTree>();
  GAPLESS_RETURN_IF_ERROR(TreeBuilder(WithoutUtf8Mark(text), name, *tree).Build());
  return tree;
}

std::string QuotedKey(std::string_view key) {
  const size_t colon = key.find(':');
  return colon == std::string_view::npos ? Quoted(key)
                                         : Quoted(std::string(key.substr(0, colon)) + ":...");
}

}  // namespace gapless::child
