#include "parent-svc/forward/sharing/disputes.h"

#include <algorithm>

namespace gapless::forward {
namespace {

// Each span that is asked about costs both sides a look at every part. So there are few, and those
// that lie close together are asked about as one.
constexpr size_t kMaxDisputes = 32;
constexpr size_t kMaxUndisputedSpans = 8;
constexpr Millis kShortestHole = std::chrono::minutes(1);
constexpr int kSlices = 8;

Spans Joined(const Spans& open) {
  Spans joined;
  for (const auto& [range, value] : open) {
    const bool is_near =
        !joined.empty() && range.after < joined.back().range.before + kShortestHole;
    joined.Set(is_near ? range.Hull(joined.back().range) : range, true);
  }
  JoinNearest(joined, kMaxUndisputedSpans);
  return joined;
}

}  // namespace

std::vector<TimeRange> Disputes::Question(const Spans& open) {
  std::vector<TimeRange> question;
  for (const auto& [range, dispute] : IntervalMap(disputes_)) {
    if (!open.Overlaps(range)) disputes_.Erase(range);
  }
  size_t count = disputes_.size();
  for (const auto& [range, dispute] : disputes_) {
    const int slices =
        dispute.is_to_be_divided && count + kSlices - 1 <= kMaxDisputes ? kSlices : 1;
    count += slices - 1;
    for (int i = 0; i < slices; ++i) {
      const TimeRange slice{range.after + range.length() * i / slices,
                            range.after + range.length() * (i + 1) / slices};
      if (open.Overlaps(slice)) question.push_back(slice);
    }
  }
  for (const auto& span : Joined(open)) {
    for (const TimeRange hole : disputes_.Holes(span.range)) {
      if (open.Overlaps(hole)) question.push_back(hole);
    }
  }
  question.resize(std::min(question.size(), kMaxQuestionSpans));
  return question;
}

bool Disputes::NoteDifference(TimeRange range, Fingerprint own, Fingerprint theirs, bool may_send,
                              Instant now) {
  const auto* old = disputes_.At(range.before);
  if (old == nullptr || old->range != range || old->value.own != own ||
      old->value.theirs != theirs) {
    // An answer may cut a span in pieces, so there is room beyond what dividing takes.
    const size_t limit = old == nullptr ? kMaxDisputes : 2 * kMaxDisputes;
    if (disputes_.size() < limit || (old != nullptr && old->range == range)) {
      disputes_.Set(range, {own, theirs, now});
    }
    return false;
  }
  Dispute dispute = old->value;
  dispute.is_to_be_divided = theirs.samples > 0 && range.length() > Millis(1) &&
                             disputes_.size() + kSlices - 1 <= kMaxDisputes;
  const bool is_hopeless = !may_send && own.samples > theirs.samples;
  if (!dispute.is_to_be_divided && (is_hopeless || now >= dispute.since + kPatience)) {
    disputes_.Erase(range);
    return true;
  }
  disputes_.Set(range, dispute);
  return false;
}

}  // namespace gapless::forward
