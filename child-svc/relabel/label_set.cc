#include "child-svc/relabel/label_set.h"

#include <algorithm>

namespace gapless::child {

void LabelSet::Clear() {
  labels_.clear();
  used_texts_ = 0;
}

void LabelSet::Assign(std::span<const Label> labels) {
  Clear();
  for (const Label& label : labels) {
    if (!label.value.empty()) labels_.push_back(label);
  }
}

std::string_view LabelSet::Get(std::string_view name) const {
  const auto label = std::ranges::find(labels_, name, &Label::name);
  return label == labels_.end() ? std::string_view() : label->value;
}

void LabelSet::Set(std::string_view name, std::string_view value) {
  const auto label = std::ranges::find(labels_, name, &Label::name);
  if (label == labels_.end()) {
    if (!value.empty()) labels_.push_back({name, value});
  } else if (value.empty()) {
    labels_.erase(label);
  } else {
    label->value = value;
  }
}

std::string_view LabelSet::Keep(std::string_view text) {
  if (used_texts_ == texts_.size()) texts_.emplace_back();
  return texts_[used_texts_++].assign(text);
}

}  // namespace gapless::child
