#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/btree_map.h"
#include "common/model/ids.h"

namespace gapless::store {

// Parts are kept track of in pages of consecutive ids. Bit N of a mask stands for a page's Nth.
inline constexpr uint32_t kPageParts = 64;
using PageMask = uint64_t;

constexpr uint32_t PageOf(PartId id) { return Raw(id) / kPageParts; }
constexpr PageMask BitOf(PartId id) { return PageMask{1} << (Raw(id) % kPageParts); }
// `mask` is not 0.
constexpr PartId FirstIn(uint32_t page, PageMask mask) {
  return PartId{page * kPageParts + std::countr_zero(mask)};
}
constexpr PartId After(PartId id) { return PartId{Raw(id) + 1}; }

// Ids in order. A run of them takes two bits for each.
class PartSet {
 public:
  using Pages = absl::btree_map<uint32_t, PageMask>;

  class Iterator {
   public:
    Iterator(Pages::const_iterator page, PageMask done) : page_(page), done_(done) {}
    PartId operator*() const { return FirstIn(page_->first, page_->second & ~done_); }
    Iterator& operator++();
    bool operator==(const Iterator&) const = default;

   private:
    Pages::const_iterator page_;
    PageMask done_;
  };

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  // A change to the set ends its iterators.
  Iterator begin() const { return {pages_.begin(), 0}; }
  Iterator end() const { return {pages_.end(), 0}; }
  const Pages& pages() const { return pages_; }

  PageMask In(uint32_t page) const;
  bool Contains(PartId id) const { return (In(PageOf(id)) & BitOf(id)) != 0; }
  // The first id that is `from` or later.
  std::optional<PartId> First(PartId from = {}) const;

  void Add(PartId id) { Add(PageOf(id), BitOf(id)); }
  void Add(uint32_t page, PageMask mask);
  void Add(const PartSet& other);
  // Returns whether it was there.
  bool Remove(PartId id);
  void RemoveBefore(PartId id);
  PartSet Intersect(const PartSet& other) const;

 private:
  Pages pages_;  // No mask is 0.
  size_t size_ = 0;
};

}  // namespace gapless::store
