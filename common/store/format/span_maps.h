#pragma once

#include "common/model/interval_map.h"
#include "common/model/ledger.h"
#include "common/store/child_state.h"
#include "common/store/format/proto_fields.h"

// How an IntervalMap is stored in a record. Only the records' source files include it.
namespace gapless::store {

using SavedSpans = google::protobuf::RepeatedPtrField<pb::Span>;

// A reason from a later release still stands for a loss.
inline GapReason ReasonOf(uint32_t number) {
  return GapReasonFrom(number).value_or(GapReason::kDamaged);
}

inline void PutValue(Revision revision, pb::Span& span) { span.set_revision(Raw(revision)); }
inline void PutValue(GapReason reason, pb::Span& span) { span.set_reason(Raw(reason)); }
inline void PutValue(bool /*is_set*/, pb::Span& /*span*/) {}
inline void PutValue(Want want, pb::Span& span) {
  PutValue(want.revision, span);
  span.set_recheck(want.recheck);
}
inline void PutValue(Dropped dropped, pb::Span& span) {
  PutValue(dropped.revision, span);
  PutValue(dropped.reason, span);
}

inline void GetValue(const pb::Span& /*span*/, bool& is_set) { is_set = true; }
inline void GetValue(const pb::Span& span, Revision& revision) {
  revision = Revision{span.revision()};
}
inline void GetValue(const pb::Span& span, GapReason& reason) { reason = ReasonOf(span.reason()); }
inline void GetValue(const pb::Span& span, Want& want) {
  want = {Revision{span.revision()}, span.recheck()};
}
inline void GetValue(const pb::Span& span, Dropped& dropped) {
  dropped = {ReasonOf(span.reason()), Revision{span.revision()}};
}

void PutMap(const auto& map, SavedSpans& spans) {
  for (const auto& [range, value] : map) {
    pb::Span& span = *spans.Add();
    PutSpan(range, span);
    PutValue(value, span);
  }
}

template <typename Value>
IntervalMap<Value> GetMap(const SavedSpans& spans) {
  IntervalMap<Value> map;
  for (const pb::Span& span : spans) {
    Value value{};
    GetValue(span, value);
    map.Set(RangeOf(span), value);
  }
  return map;
}

}  // namespace gapless::store
