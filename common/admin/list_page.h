#pragma once

#include <cstddef>

#include "common/admin/fields.h"
#include "common/query/chart_scan.h"

// What the lists of children, charts and gaps share.
namespace gapless::admin {

inline constexpr size_t kUsualPageSize = 1000;
inline constexpr size_t kMaxPageSize = 10000;

// Counts the entries of one page.
class Page {
 public:
  explicit Page(size_t asked) : size_(PageSize(asked, kUsualPageSize, kMaxPageSize)) {}

  size_t size() const { return size_; }
  bool is_full() const { return entries_ >= size_ || bytes_ >= kMaxPageBytes; }
  void Count(const google::protobuf::MessageLite& entry) {
    ++entries_;
    bytes_ += entry.ByteSizeLong();
  }

 private:
  const size_t size_;
  size_t entries_ = 0;
  size_t bytes_ = 0;
};

template <typename Entry>
void PutHeldRange(TimeRange range, Entry& entry) {
  if (range.empty()) return;
  PutTime(range.first(), *entry.mutable_first_time());
  PutTime(range.before, *entry.mutable_last_time());
}

// The charts of which `query` chooses any series, from a page's start on. In a position, the part 0
// is the child's start, and a chart is its place plus 1. The result points into `query`.
inline query::ChartScope ChartsOf(const query::Query& query, const query::ScanPosition& from) {
  query::ChartScope scope{.parts = query.Parts(),
                          .chooses =
                              [&query](const store::ChildStore& child, const store::Part& part) {
                                return query.Choose(child.name(), part) != 0;
                              },
                          .from = {from.child}};
  if (from.part != PartId{}) scope.from.part = PartId{Raw(from.part) - 1};
  return scope;
}

inline query::ScanPosition PositionOf(const query::ChartOutline& chart) {
  return {chart.child, store::After(chart.place)};
}

}  // namespace gapless::admin
