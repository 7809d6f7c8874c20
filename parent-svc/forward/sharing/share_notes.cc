// What a Share tells its siblings, and which role it takes from what they tell it.
#include <algorithm>
#include <utility>

#include "common/replication/protocol.h"
#include "common/replication/shard.h"
#include "parent-svc/forward/sharing/note.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

using std::chrono::seconds;

constexpr Millis kNotePause = seconds(1);
constexpr size_t kMaxSiblingsPerChild = 64;
// A note is closed past this. What it says of one child takes under 32 KiB.
constexpr size_t kNoteBytes = size_t{128} * 1024;
// The pause between two questions doubles while they confirm nothing.
constexpr Millis kFirstQuestionPause = seconds(1);
constexpr Millis kLongestQuestionPause = seconds(16);
// A takeover waits no longer for a sibling that is present to stop and to give its receipts, nor
// for rows that a sibling has delivered to get here.
constexpr Millis kWaitForReceipts = seconds(3);
constexpr Millis kWaitForRows = seconds(1);

// Sorts what is said of the children into notes.
class Outbox {
 public:
  explicit Outbox(v1::ForwardNote head) : head_(std::move(head)) {}

  void Add(std::optional<StoreId> to, v1::ForwardChildNote child) {
    const auto [it, is_new] = open_.try_emplace(to);
    auto& [index, bytes] = it->second;
    if (is_new || bytes >= kNoteBytes) {
      it->second = {letters_.size(), 0};
      letters_.push_back({to, head_});
    }
    bytes += child.ByteSizeLong();
    *letters_[index].note.add_children() = std::move(child);
  }
  std::vector<Share::Letter> Take() { return std::move(letters_); }

 private:
  const v1::ForwardNote head_;
  std::vector<Share::Letter> letters_;
  std::map<std::optional<StoreId>, std::pair<size_t, size_t>> open_;
};

v1::ForwardChildNote NoteOf(const std::string& name, const Candidate& own, TimeRange done) {
  v1::ForwardChildNote note;
  note.set_child(name);
  note.set_is_active(own.is_active);
  note.set_is_owner(own.is_owner);
  note.set_is_fed(own.is_fed);
  if (!done.empty()) replication::PutSpan(done, *note.mutable_done());
  return note;
}

void PutTallies(const std::map<int64_t, Fingerprint>& delivered, v1::ForwardChildNote& note) {
  for (const auto& [slot, rows] : delivered) {
    v1::ForwardChildNote::Tally& tally = *note.add_tallies();
    tally.set_slot(slot);
    replication::PutFingerprint(rows, *tally.mutable_rows());
  }
}

}  // namespace

void Share::Hear(StoreId from, const std::string& name, const v1::ForwardNote& note, Instant now) {
  const MutexLock lock(mutex_);
  for (const v1::ForwardChildNote& said : note.children()) {
    const auto it = children_.find(said.child());
    if (it == children_.end()) continue;
    Child& child = it->second;
    if (!child.siblings.contains(from)) {
      if (child.siblings.size() >= kMaxSiblingsPerChild) continue;
      child.next_note = now;
    }
    Sibling& sibling = child.siblings[from];
    sibling.name = name;
    sibling.heard = now;
    sibling.has_left = note.is_leaving();
    // A sibling that has just started has yet to find out.
    if (said.has_done()) sibling.done = RangeOf(said.done());
    sibling.candidate = {.is_active = said.is_active(),
                         .is_owner = said.is_owner(),
                         .is_failing = note.is_failing(),
                         .is_fed = said.is_fed(),
                         .done_until = RangeOf(said.done()).before,
                         .rank = replication::RankOf(from, said.child())};
    if (note.is_failing() && said.is_active()) sees_failure_until_ = now + kSilence;
    for (const v1::ForwardChildNote::Tally& tally : said.tallies()) {
      child.unconfirmed.Credit(tally.slot(), replication::GetFingerprint(tally.rows()), now);
      edited_.insert(said.child());
    }
    if (said.has_answer()) sibling.their_answer = said.answer();
    if (!said.question().empty()) sibling.their_question.clear();
    for (const v1::Span& span : said.question()) sibling.their_question.push_back(RangeOf(span));
    if (said.has_answer() || !said.question().empty()) auditing_.insert(said.child());
  }
}

Candidate Share::CandidateOf(const std::string& name, const Child& child, Instant now) const {
  return {.is_active = child.claims(),
          .is_owner = !child.progress || child.progress->is_owned,
          .is_failing = is_failing_,
          .is_fed = now < child.fed_until,
          .done_until = child.done.before,
          .rank = replication::RankOf(self_, name)};
}

void Share::Elect(const std::string& name, Child& child, Instant now) {
  std::vector<Candidate> others;
  std::optional<StoreId> active;
  for (const auto& [id, sibling] : child.siblings) {
    if (!sibling.is_present(now)) continue;
    others.push_back(sibling.candidate);
    if (sibling.candidate.is_active && (!active || id == child.last_active)) active = id;
  }
  const Candidate own = CandidateOf(name, child, now);
  const bool claims = !is_leaving_ && child.election.IsToBeActive(own, others, now);
  if (!own.is_active && active) child.last_active = active;
  if (claims && own.is_active) return;
  if (claims != own.is_active) child.next_note = now;
  child.takeover = {.began = now};
  child.role = claims ? Role::kTakingOver : active ? Role::kStandby : Role::kUndecided;
  if (!own.is_active) return;
  child.last_active = active;
  child.may_have_queue = true;
  books_.SetPaused(name, true);
  ++yields_;
}

// The sibling that is most likely to have delivered what is unconfirmed here.
std::optional<StoreId> Share::WitnessOf(const Child& child, Instant now) {
  const std::optional<StoreId> first =
      child.role == Role::kActive ? HistoryOf(child, now).first : child.last_active;
  std::optional<StoreId> furthest;
  Time until;
  for (const auto& [id, sibling] : child.siblings) {
    if (!sibling.is_present(now)) continue;
    if (id == first) return id;
    if (sibling.done.before <= until) continue;
    furthest = id;
    until = sibling.done.before;
  }
  return furthest;
}

void Share::AdvanceTakeover(Child& child, Instant now) {
  Takeover& takeover = child.takeover;
  const bool is_relieved = std::ranges::none_of(child.siblings, [&](const auto& entry) {
    return entry.second.is_present(now) && entry.second.candidate.is_active;
  });
  const bool needs_receipts =
      !takeover.is_answered && !child.unconfirmed.empty() && WitnessOf(child, now);
  if (is_relieved && needs_receipts && !std::exchange(takeover.has_asked, true)) {
    child.next_question = now;
  }
  const Millis wait = !is_relieved || needs_receipts   ? kWaitForReceipts
                      : child.unconfirmed.has_credit() ? kWaitForRows
                                                       : Millis(0);
  takeover.is_ready |= now >= takeover.began + wait;
}

std::vector<TimeRange> Share::NextQuestion(Child& child, Instant now) {
  if (child.unconfirmed.past().empty()) child.question_pause = {};
  if (now < child.next_question) return {};
  std::vector<TimeRange> question = child.disputes.Question(
      child.takeover.has_asked ? child.unconfirmed.All() : child.unconfirmed.past());
  if (question.empty()) return {};
  child.question_pause =
      std::clamp(2 * child.question_pause, kFirstQuestionPause, kLongestQuestionPause);
  child.next_question = now + child.question_pause;
  return question;
}

std::vector<Share::Letter> Share::Tick(bool is_failing, Instant now) {
  const MutexLock lock(mutex_);
  const bool has_news = std::exchange(is_failing_, is_failing) != is_failing || is_leaving_;
  // If this parent has stood still, the silence is its own. But one that is always slow, as on a
  // bad disk, must not listen for ever.
  const bool has_slept = now > std::exchange(last_tick_, now) + kSilence / 2 && now >= next_waking_;
  if (has_slept) next_waking_ = now + 2 * Election::kPatience;
  v1::ForwardNote head;
  head.set_is_failing(is_failing);
  head.set_is_leaving(is_leaving_);
  Outbox outbox(std::move(head));
  for (auto& [name, child] : children_) {
    if (has_slept) child.election.Listen(now);
    std::erase_if(child.siblings,
                  [&](const auto& entry) { return now >= entry.second.heard + kWaitForHistory; });
    child.unconfirmed.Age(now);
    Elect(name, child, now);
    if (child.role == Role::kTakingOver) AdvanceTakeover(child, now);
    if (child.takeover.is_ready || (child.role == Role::kStandby && child.may_have_queue) ||
        ((child.role == Role::kActive || !child.to_send.empty()) &&
         !Sendable(child, now).empty())) {
      moving_.insert(name);
    }

    const v1::ForwardChildNote standing = NoteOf(name, CandidateOf(name, child, now), child.done);
    const std::optional<StoreId> witness = WitnessOf(child, now);
    for (auto& [id, sibling] : child.siblings) {
      const auto question = id == witness ? NextQuestion(child, now) : std::vector<TimeRange>();
      if (!sibling.is_present(now) ||
          (question.empty() && child.delivered.empty() && !sibling.our_answer)) {
        continue;
      }
      v1::ForwardChildNote note = standing;
      PutTallies(child.delivered, note);
      for (const TimeRange range : question) replication::PutSpan(range, *note.add_question());
      if (sibling.our_answer) *note.mutable_answer() = *std::exchange(sibling.our_answer, {});
      outbox.Add(id, std::move(note));
    }
    child.delivered.clear();
    if (!has_news && now < child.next_note) continue;
    child.next_note = now + kNotePause;
    outbox.Add(std::nullopt, standing);
  }
  // A sibling must have the last tallies before it hears that it may take over.
  std::vector<Letter> letters = outbox.Take();
  std::ranges::stable_partition(letters,
                                [](const Letter& letter) { return letter.to.has_value(); });
  return letters;
}

void Share::Leave() {
  const MutexLock lock(mutex_);
  is_leaving_ = true;
  for (auto& [name, child] : children_) {
    if (!child.claims()) continue;
    child.role = Role::kUndecided;
    child.takeover = {};
    books_.SetPaused(name, true);
    ++yields_;
  }
}

bool Share::SeesFailingSibling(Instant now) const {
  const MutexLock lock(mutex_);
  return now < sees_failure_until_;
}

}  // namespace gapless::forward
