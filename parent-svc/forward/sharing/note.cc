#include "parent-svc/forward/sharing/note.h"

#include <algorithm>
#include <utility>

#include "common/replication/protocol.h"
#include "parent-svc/forward/sharing/disputes.h"
#include "parent-svc/forward/sharing/unconfirmed.h"

namespace gapless::forward {
namespace {

bool IsValidSpan(const v1::Span& span) { return replication::GetSpan(span).ok(); }

bool IsValidChild(const v1::ForwardChildNote& child) {
  const v1::ForwardChildNote::Answer& answer = child.answer();
  return std::cmp_less_equal(child.tallies_size(), kMaxSlots) &&
         std::cmp_less_equal(child.question_size(), Disputes::kMaxQuestionSpans) &&
         std::cmp_less_equal(answer.receipts_size(), kMaxReceipts) &&
         std::cmp_less_equal(answer.unsent_size(), kMaxSharedSpans) && IsValidSpan(child.done()) &&
         IsValidSpan(answer.expired()) && std::ranges::all_of(child.question(), IsValidSpan) &&
         std::ranges::all_of(answer.unsent(), IsValidSpan) &&
         std::ranges::all_of(answer.receipts(), IsValidSpan, &v1::ForwardChildNote::Receipt::span);
}

}  // namespace

absl::StatusOr<v1::ForwardNote> ParseNote(std::string_view bytes) {
  v1::ForwardNote note;
  if (bytes.size() > replication::kMaxMessageBytes ||
      !note.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::InvalidArgumentError("it cannot be read");
  }
  if (!std::ranges::all_of(note.children(), IsValidChild)) {
    return absl::InvalidArgumentError("it has an impossible span, or too many");
  }
  return note;
}

}  // namespace gapless::forward
