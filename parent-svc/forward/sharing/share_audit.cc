// How a Share gives receipts, and what it makes of a sibling's.
#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/replication/protocol.h"
#include "parent-svc/forward/sharing/note.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

// Longer than Election::kPatience, so that a child with rare rows finds the parent that gets them.
constexpr Millis kFedFor = std::chrono::seconds(15);
constexpr Millis kPauseAfterProgress{500};

// What lies beyond `held` is measured apart, so that a sibling that is ahead gets the rest
// confirmed.
std::vector<TimeRange> PiecesOf(const std::vector<TimeRange>& question, const Spans& unsent,
                                TimeRange held) {
  std::vector<TimeRange> pieces;
  for (const TimeRange asked : question) {
    for (const TimeRange sent : unsent.Holes(asked)) {
      for (const TimeRange zone :
           {TimeRange{kAllTime.after, held.after}, held, TimeRange{held.before, kAllTime.before}}) {
        if (sent.Overlaps(zone) && pieces.size() < kMaxReceipts) {
          pieces.push_back(sent.Intersect(zone));
        }
      }
    }
  }
  return pieces;
}

}  // namespace

absl::Status Share::Survey(Instant now) {
  GAPLESS_ASSIGN_OR_RETURN(Books::Survey survey, books_.TakeSurvey());
  const MutexLock lock(mutex_);
  for (auto it = children_.begin(); it != children_.end();) {
    if (survey.contains(it->first) || it->second.added >= now) {
      ++it;
      continue;
    }
    // The parent has forgotten the child, with its samples.
    if (it->second.written != Books::Page()) books_.WritePage(it->first, {});
    books_.SetPaused(it->first, false);
    it = children_.erase(it);
  }
  for (auto& [name, progress] : survey) {
    Child& child = ChildOf(name, now);
    TakeProgress(child, std::move(progress), now);
    if (child.known_after != child.written.known_after) edited_.insert(name);
  }
  return absl::OkStatus();
}

void Share::TakeProgress(Child& child, Books::Progress progress, Instant now) {
  if (child.progress && child.progress->heard != progress.heard) child.fed_until = now + kFedFor;
  const auto [sibling, history] = HistoryOf(child, now);
  const bool is_refilling =
      sibling && progress.mends && std::ranges::count(progress.copied, *sibling) == 0;
  const Time until = std::min(progress.passed_until, child.unconfirmed.after());
  const TimeRange done = progress.extent.Intersect({kAllTime.after, until});
  if (!is_refilling && !done.empty()) {
    child.done = child.done.Hull(done);
    // Rows that have only just come do not count, or a busy child would never get this far.
    const bool is_through = progress.passed_until >= progress.extent.before &&
                            !child.unconfirmed.past().Overlaps(history);
    if (is_through && !child.election.is_listening(now)) {
      child.known_after = std::min(child.known_after, done.after);
    }
  }
  child.progress = std::move(progress);
}

bool Share::Audit(Instant now) {
  std::string name;
  std::vector<std::pair<StoreId, std::vector<TimeRange>>> questions;
  std::vector<std::pair<StoreId, v1::ForwardChildNote::Answer>> answers;
  {
    const MutexLock lock(mutex_);
    if (auditing_.empty()) return false;
    const auto next = auditing_.upper_bound(last_audited_);
    name = last_audited_ =
        auditing_.extract(next == auditing_.end() ? auditing_.begin() : next).value();
    const auto it = children_.find(name);
    if (it == children_.end()) return true;
    for (auto& [id, sibling] : it->second.siblings) {
      if (sibling.their_answer) answers.emplace_back(id, *std::exchange(sibling.their_answer, {}));
      if (sibling.their_question.empty()) continue;
      questions.emplace_back(id, std::exchange(sibling.their_question, {}));
    }
  }
  // A failure shows in the store's stats, and the question is asked again.
  for (const auto& [id, answer] : answers) Judge(name, id, answer, now).IgnoreError();
  for (const auto& [id, question] : questions) Answer(name, id, question).IgnoreError();
  return true;
}

// It looks in the order in which samples move, so that none can slip past.
absl::StatusOr<Spans> Share::Unsent(const std::string& name) {
  GAPLESS_ASSIGN_OR_RETURN(Spans unsent, books_.Wanted(name));
  const MutexLock lock(mutex_);
  const Child* child = Find(name);
  if (child == nullptr) return absl::NotFoundError("the child is gone");
  Include(child->unconfirmed.All(), unsent);
  Include(books_.Queued(name), unsent);
  return unsent;
}

absl::Status Share::Answer(const std::string& name, StoreId to,
                           const std::vector<TimeRange>& question) {
  GAPLESS_ASSIGN_OR_RETURN(Spans unsent, Unsent(name));
  TimeRange held;
  TimeRange done;
  {
    const MutexLock lock(mutex_);
    const Child* child = Find(name);
    if (child == nullptr || !child->progress) return absl::OkStatus();
    held.after = child->progress->expired_until;
    held.before = std::max(held.after, child->progress->extent.before);
    done = child->done;
  }
  const std::vector<TimeRange> pieces = PiecesOf(question, unsent, held);
  std::vector<Fingerprint> measured;
  if (!pieces.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(measured, books_.Measure(name, pieces));
    // The measurement may have met samples that came after the first look.
    GAPLESS_ASSIGN_OR_RETURN(const Spans later, Unsent(name));
    Include(later, unsent);
  }

  v1::ForwardChildNote::Answer answer;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (unsent.Overlaps(pieces[i])) continue;
    v1::ForwardChildNote::Receipt& receipt = *answer.add_receipts();
    replication::PutSpan(pieces[i], *receipt.mutable_span());
    replication::PutFingerprint(measured[i], *receipt.mutable_held());
  }
  for (const auto& span : unsent) replication::PutSpan(span.range, *answer.add_unsent());
  const TimeRange expired = done.Intersect(
      {kAllTime.after,
       std::min(held.after, unsent.empty() ? held.after : unsent.front().range.after)});
  if (!expired.empty()) replication::PutSpan(expired, *answer.mutable_expired());

  const MutexLock lock(mutex_);
  const auto it = children_.find(name);
  if (it != children_.end() && it->second.siblings.contains(to)) {
    it->second.siblings.at(to).our_answer = std::move(answer);
  }
  return absl::OkStatus();
}

absl::Status Share::Judge(const std::string& name, StoreId from,
                          const v1::ForwardChildNote::Answer& answer, Instant now) {
  std::vector<TimeRange> ranges;
  for (const auto& receipt : answer.receipts()) ranges.push_back(RangeOf(receipt.span()));
  // Only the auditor's own thread removes a child.
  Child* child = nullptr;
  {
    const MutexLock lock(mutex_);
    child = &children_.at(name);
    child->unconfirmed.BeginMeasuring();
  }
  const absl::StatusOr<std::vector<Fingerprint>> own = books_.Measure(name, ranges);

  const MutexLock lock(mutex_);
  const bool is_active = child->role == Role::kActive;
  const Spans before = child->unconfirmed.past();
  const Disputes disputes = child->disputes;
  for (size_t i = 0; own.ok() && i < ranges.size(); ++i) {
    const Fingerprint theirs =
        replication::GetFingerprint(answer.receipts(static_cast<int>(i)).held());
    if ((*own)[i] == theirs || (*own)[i].samples == 0) {
      child->unconfirmed.Confirm(ranges[i]);
      child->disputes.NoteAgreement(ranges[i]);
    } else if (child->disputes.NoteDifference(ranges[i], (*own)[i], theirs, !is_active, now)) {
      Include(ranges[i], child->to_send);
    }
  }
  // Neither store would still have these samples, but for the receiver's sake.
  if (child->progress) {
    child->unconfirmed.Confirm(
        RangeOf(answer.expired()).Intersect({kAllTime.after, child->progress->expired_until}));
  }
  child->unconfirmed.EndMeasuring();
  if (is_active && HistoryOf(*child, now).first == from) {
    for (const v1::Span& span : answer.unsent()) {
      for (const auto& held : child->unconfirmed.past().Within(RangeOf(span))) {
        Include(held.range, child->to_send);
      }
    }
  }
  child->takeover.is_answered |= child->takeover.has_asked;
  if (child->unconfirmed.past() != before || child->disputes != disputes) {
    child->question_pause = {};
    child->next_question = std::min(child->next_question, now + kPauseAfterProgress);
    edited_.insert(name);
  }
  return own.status();
}

}  // namespace gapless::forward
