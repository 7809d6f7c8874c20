#include "common/coverage/cause.h"

namespace gapless::coverage {

Cause Cause::Of(GapReason gap) {
  if (gap == GapReason::kExpired) return {State::kRemoved, Reason::kExpired};
  return {static_cast<State>(StateOf(gap)), Reason::kGap, gap};
}

std::string_view Explain(Cause cause) {
  if (cause.gap) return gapless::Explain(*cause.gap);
  switch (cause.reason) {
    case Reason::kTargetDown:
      return "the target was down";
    case Reason::kChildOff:
      return "the child was off";
    case Reason::kRetired:
      return "the child had been retired";
    case Reason::kExpired:
      return "this service's retention removed it";
    case Reason::kDeleted:
      return "it was deleted";
    case Reason::kNotHeard:
      return "the child has not told of this time yet";
    case Reason::kTooRecent:
      return "it is too recent to tell, or still to come";
    case Reason::kTooManySpans:
      return "the chart has too many spans; ask again from here";
    case Reason::kSiblingNotHeard:
      return "a sibling has yet to tell this parent what it holds";
    case Reason::kNone:
    case Reason::kGap:
      break;
  }
  return cause.state == State::kSilent ? "no sample came, for no known reason"
                                       : "before the first sample, or after the last";
}

}  // namespace gapless::coverage
