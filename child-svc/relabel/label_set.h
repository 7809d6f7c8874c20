#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/labels.h"

namespace gapless::child {

// The labels that relabelling works on: a few, in no order, each with a value. It copies no text
// but through Keep(), so names and values point into the caller's text, into the rules or into the
// set itself. Once it has grown, a set that is used again allocates nothing.
class LabelSet {
 public:
  LabelSet() = default;
  LabelSet(const LabelSet&) = delete;
  LabelSet& operator=(const LabelSet&) = delete;

  void Clear();
  // Starts anew. The names must differ, and a label with an empty value is left out.
  void Assign(std::span<const Label> labels);

  // Empty when the label is absent.
  std::string_view Get(std::string_view name) const;
  // An empty value removes the label.
  void Set(std::string_view name, std::string_view value);

  template <typename Predicate>
  void RemoveIf(Predicate is_unwanted) {
    std::erase_if(labels_, is_unwanted);
  }

  // A copy of `text` that lasts until Clear() or Assign().
  std::string_view Keep(std::string_view text);

  // The caller may reorder them, as SeriesName::From does.
  std::span<Label> labels() { return labels_; }
  std::span<const Label> labels() const { return labels_; }

 private:
  std::vector<Label> labels_;
  std::deque<std::string> texts_;  // A deque never moves them.
  size_t used_texts_ = 0;
};

}  // namespace gapless::child
