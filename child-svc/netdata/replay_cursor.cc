#include "child-svc/netdata/replay_cursor.h"

#include <algorithm>
#include <utility>

namespace gapless::child::netdata {

void ReplayCursor::NoteDefinition(Seconds first, Seconds last, Seconds interval) {
  first_ = first;
  last_ = last;
  interval_ = interval;
  is_streaming_ = false;
  MoveTo(first - 1);
}

void ReplayCursor::Rewind(Seconds position) {
  if (position >= position_) return;
  position_ = gap_start_ = position;
  no_strides_until_ = 0;
  if (asked_) asked_->is_outdated = true;
}

void ReplayCursor::MoveTo(Seconds position) {
  if (position > position_) position_ = gap_start_ = position;
}

Request ReplayCursor::Ask(Seconds rows, Seconds unseen) {
  if (wants_first() && is_behind()) {
    ++tries_for_first_;
    asked_ = Asked{.after = first_ - 1, .is_for_first = true};
    return {first_ - 1, first_ - 1};
  }
  Seconds stride = 0;
  if (position_ >= no_strides_until_) {
    const Seconds points = (position_ - gap_start_) / interval_ / kGapPointsPerStride;
    const Seconds room = std::max<Seconds>(last_ - position_ - 1, 0) / interval_;
    stride = std::min({points, room, Seconds{kLongestStride}}) * interval_;
  }
  const Seconds after = std::min(position_ + stride, last_);
  asked_ = Asked{.after = after, .is_stride = stride > 0};
  const Seconds before = after + rows * interval_;
  if (before >= last_ + unseen) return {after, last_, true};
  return {after, before};
}

bool ReplayCursor::NoteReply(const Reply& reply) {
  is_streaming_ |= reply.is_streaming;
  // It may answer a request that we have given up on.
  if (!asked_ || (reply.after != asked_->after && reply.after > reply.first)) return false;
  const Asked asked = *std::exchange(asked_, std::nullopt);
  first_ = reply.first;
  last_ = reply.last;
  if (asked.is_outdated) return false;
  if (reply.before == 0 || (!asked.is_for_first && wants_first())) {
    MoveTo(first_ - 1);
    return false;
  }
  if (asked.is_stride && (reply.last_row || reply.is_cut)) {
    no_strides_until_ = asked.after;
    return false;
  }

  const Seconds covered = std::min(reply.before, last_);
  if (reply.last_row) MoveTo(*reply.last_row);
  if (reply.is_cut) return true;
  if (!must_probe_gaps_) {
    MoveTo(covered);
  } else if (!reply.last_row) {
    const Seconds after = asked.is_for_first ? asked.after : std::max(asked.after, first_);
    position_ = std::max(position_, std::min(after + interval_, covered));
  }
  return true;
}

bool ReplayCursor::NoteLiveRow(Seconds time, Seconds interval, bool can_take) {
  const bool is_next = time - interval <= position_ || (is_streaming_ && last_ == 0);
  last_ = std::max(last_, time);
  // A row that does not follow the last one is left to a replay, which brings what lies between.
  if (!can_take || asked_ || !is_next) return false;
  MoveTo(time);
  return true;
}

}  // namespace gapless::child::netdata
