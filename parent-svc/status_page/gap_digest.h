#pragma once

#include <cstdint>
#include <map>

#include "common/model/gap.h"
#include "common/model/interval_map.h"
#include "gapless/page/v1/page.pb.h"
#include "parent-svc/status_page/span_set.h"

namespace gapless::status_page {

void PutPageSpan(TimeRange range, page::v1::Span& out);

// The gaps of any number of charts, by state and by reason, in bounded memory.
class GapDigest {
 public:
  using Groups = google::protobuf::RepeatedPtrField<page::v1::GapGroup>;

  void AddChart(const IntervalMap<GapReason>& gaps);
  // The gaps of the charts that the store cannot name.
  void AddUnnamed(const IntervalMap<GapReason>& gaps);

  page::v1::GapTotals Totals();
  // The worst state first.
  void PutGroups(Groups& out);

 private:
  struct Group {
    SpanSet spans;
    uint32_t charts = 0;
    bool has_unnamed = false;
  };

  std::map<GapReason, Group> groups_;
};

}  // namespace gapless::status_page
