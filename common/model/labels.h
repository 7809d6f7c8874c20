#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/interned_string.h"

namespace gapless {

inline constexpr size_t kMaxLabels = 128;
// The limit on the names and values of a series' labels together, including its metric name.
inline constexpr size_t kMaxLabelBytes = size_t{16} * 1024;

struct Label {
  std::string_view name;
  std::string_view value;

  friend auto operator<=>(const Label&, const Label&) = default;
};

// A set of labels, sorted by name and packed into one string. Each name and each value is valid
// UTF-8 and not empty, and is followed by the byte 0xff, which UTF-8 never uses. Equal sets share
// that string: a series' name is held by its input, the queues and the store, and most dimensions
// recur in many charts.
class Labels {
 public:
  class Iterator {
   public:
    explicit Iterator(std::string_view rest);
    Label operator*() const { return label_; }
    Iterator& operator++();
    bool operator==(const Iterator& other) const { return rest_.size() == other.rest_.size(); }

   private:
    std::string_view rest_;
    Label label_;
  };

  Labels() = default;

  // Sorts `labels` in place. As in Prometheus, a label with an empty value is dropped.
  static absl::StatusOr<Labels> From(std::span<Label> labels);

  // For labels that other sets have had, so it checks nothing. They are in order of name.
  static Labels FromValid(std::span<const Label> labels);

  // The inverse of packed(). The bytes come from a disk or a peer, so they are validated.
  static absl::StatusOr<Labels> FromPacked(std::string_view packed);

  std::string_view packed() const { return packed_.view(); }
  // See InternedString::identity.
  const void* identity() const { return packed_.identity(); }
  bool empty() const { return packed_.empty(); }
  Iterator begin() const { return Iterator(packed()); }
  Iterator end() const { return Iterator(packed().substr(packed().size())); }

  // With `label` in place of any of its name, or with none if its value is empty. This is for the
  // project's own small labels, which are not checked, and for one of which FromPacked has room.
  Labels With(Label label) const;

  // Empty when the label is absent.
  std::string_view Get(std::string_view name) const;

  friend auto operator<=>(const Labels&, const Labels&) = default;

  template <typename H>
  friend H AbslHashValue(H state, const Labels& labels) {
    return H::combine(std::move(state), labels.packed());
  }

 private:
  InternedString packed_;
};

}  // namespace gapless
