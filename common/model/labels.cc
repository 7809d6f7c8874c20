#include "common/model/labels.h"

#include <algorithm>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless {
namespace {

constexpr char kSeparator = '\xff';
constexpr size_t kRoomForOwnLabel = 32;

std::string_view TakeField(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find(kSeparator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

absl::Status CheckLabel(Label label) {
  if (label.name.empty()) return absl::InvalidArgumentError("a label has no name");
  if (!IsValidUtf8(label.name) || !IsValidUtf8(label.value)) {
    return absl::InvalidArgumentError(
        absl::StrCat("label ", Quoted(label.name), " is not valid UTF-8"));
  }
  return absl::OkStatus();
}

absl::Status CheckSize(size_t labels, size_t bytes) {
  if (labels > kMaxLabels) {
    return absl::InvalidArgumentError(
        absl::StrCat(labels, " labels, and the limit is ", kMaxLabels));
  }
  if (bytes > kMaxLabelBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(bytes, " bytes of labels, and the limit is ", kMaxLabelBytes));
  }
  return absl::OkStatus();
}

}  // namespace

Labels::Iterator::Iterator(std::string_view rest) : rest_(rest) {
  label_.name = TakeField(rest);
  label_.value = TakeField(rest);
}

Labels::Iterator& Labels::Iterator::operator++() {
  return *this = Iterator(rest_.substr(label_.name.size() + label_.value.size() + 2));
}

absl::StatusOr<Labels> Labels::From(std::span<Label> labels) {
  GAPLESS_RETURN_IF_ERROR(CheckSize(labels.size(), 0));
  const auto is_unordered = [](const Label& a, const Label& b) { return a.name >= b.name; };
  if (std::ranges::adjacent_find(labels, is_unordered) != labels.end()) {
    std::ranges::sort(labels, {}, &Label::name);
    const auto twice = std::ranges::adjacent_find(labels, is_unordered);
    if (twice != labels.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("label ", Quoted(twice->name), " is repeated"));
    }
  }
  size_t bytes = 0;
  for (const Label& label : labels) {
    GAPLESS_RETURN_IF_ERROR(CheckLabel(label));
    bytes += label.name.size() + label.value.size();
  }
  GAPLESS_RETURN_IF_ERROR(CheckSize(labels.size(), bytes));
  return FromValid(labels);
}

Labels Labels::FromValid(std::span<const Label> labels) {
  size_t packed_bytes = 0;
  for (const Label& label : labels) {
    if (!label.value.empty()) packed_bytes += label.name.size() + label.value.size() + 2;
  }
  absl::FixedArray<char> packed(packed_bytes, kSeparator);
  char* next = packed.data();
  for (const Label& label : labels) {
    if (label.value.empty()) continue;
    next = std::ranges::copy(label.name, next).out + 1;
    next = std::ranges::copy(label.value, next).out + 1;
  }
  Labels result;
  result.packed_ = std::string_view(packed.data(), packed.size());
  return result;
}

absl::StatusOr<Labels> Labels::FromPacked(std::string_view packed) {
  size_t count = 0;
  bool is_packed = packed.empty() || packed.ends_with(kSeparator);
  Label last;
  for (std::string_view rest = packed; is_packed && !rest.empty(); ++count) {
    const std::string_view name = TakeField(rest);
    const Label label{name, TakeField(rest)};
    GAPLESS_RETURN_IF_ERROR(CheckLabel(label));
    is_packed = !label.value.empty() && std::exchange(last, label).name < label.name;
  }
  if (!is_packed) return absl::InvalidArgumentError("labels are not packed in order");
  const size_t bytes = packed.size() - 2 * count;
  if (count > kMaxLabels + 1 || bytes > kMaxLabelBytes + kRoomForOwnLabel) {
    return CheckSize(count, bytes);
  }
  Labels result;
  result.packed_ = packed;
  return result;
}

Labels Labels::With(Label label) const {
  absl::InlinedVector<Label, 16> labels;
  for (const Label own : *this) {
    if (own.name != label.name) labels.push_back(own);
  }
  labels.insert(std::ranges::lower_bound(labels, label.name, {}, &Label::name), label);
  return FromValid(labels);
}

std::string_view Labels::Get(std::string_view name) const {
  for (const Label label : *this) {
    if (label.name == name) return label.value;
  }
  return {};
}

}  // namespace gapless
