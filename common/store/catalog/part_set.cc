#include "common/store/catalog/part_set.h"

namespace gapless::store {

PartSet::Iterator& PartSet::Iterator::operator++() {
  done_ |= BitOf(**this);
  if (done_ == page_->second) *this = {++page_, 0};
  return *this;
}

PageMask PartSet::In(uint32_t page) const {
  const auto it = pages_.find(page);
  return it == pages_.end() ? 0 : it->second;
}

std::optional<PartId> PartSet::First(PartId from) const {
  for (auto it = pages_.lower_bound(PageOf(from)); it != pages_.end(); ++it) {
    const PageMask mask = it->second & ~(it->first == PageOf(from) ? BitOf(from) - 1 : 0);
    if (mask != 0) return FirstIn(it->first, mask);
  }
  return std::nullopt;
}

void PartSet::Add(uint32_t page, PageMask mask) {
  if (mask == 0) return;
  PageMask& own = pages_.try_emplace(pages_.end(), page)->second;
  size_ += std::popcount(mask & ~own);
  own |= mask;
}

void PartSet::Add(const PartSet& other) {
  for (const auto& [page, mask] : other.pages_) Add(page, mask);
}

bool PartSet::Remove(PartId id) {
  const auto it = pages_.find(PageOf(id));
  if (it == pages_.end() || (it->second & BitOf(id)) == 0) return false;
  it->second &= ~BitOf(id);
  if (it->second == 0) pages_.erase(it);
  --size_;
  return true;
}

void PartSet::RemoveBefore(PartId id) {
  while (!pages_.empty() && pages_.begin()->first < PageOf(id)) {
    size_ -= std::popcount(pages_.begin()->second);
    pages_.erase(pages_.begin());
  }
  while (!empty() && *begin() < id) Remove(*begin());
}

PartSet PartSet::Intersect(const PartSet& other) const {
  if (other.pages_.size() < pages_.size()) return other.Intersect(*this);
  PartSet both;
  for (const auto& [page, mask] : pages_) both.Add(page, mask & other.In(page));
  return both;
}

}  // namespace gapless::store
