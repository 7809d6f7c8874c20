#pragma once

#include <cstddef>
#include <vector>

#include "common/model/fingerprint.h"
#include "parent-svc/forward/sharing/spans.h"

namespace gapless::forward {

// The spans of one child in which a sibling has delivered other samples than this parent holds.
// Mostly the two are still mending each other. A difference that stays is narrowed down, and in the
// end this parent sends those spans itself.
class Disputes {
 public:
  // For a difference in which neither side's samples change.
  static constexpr Millis kPatience = std::chrono::minutes(10);
  static constexpr size_t kMaxQuestionSpans = 128;

  // The spans to ask about, so as to cover `open`.
  std::vector<TimeRange> Question(const Spans& open);

  void NoteAgreement(TimeRange range) { disputes_.Erase(range); }
  // Returns whether this parent is to send `range`. It does not wait for a sibling that holds less,
  // unless that one `may_send` more.
  bool NoteDifference(TimeRange range, Fingerprint own, Fingerprint theirs, bool may_send,
                      Instant now);

  friend bool operator==(const Disputes&, const Disputes&) = default;

 private:
  struct Dispute {
    Fingerprint own;
    Fingerprint theirs;
    Instant since;
    bool is_to_be_divided = false;

    friend bool operator==(const Dispute&, const Dispute&) = default;
  };

  IntervalMap<Dispute> disputes_;
};

}  // namespace gapless::forward
