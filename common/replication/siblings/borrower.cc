#include "common/replication/siblings/borrower.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "common/base/status.h"
#include "common/replication/environment.h"
#include "common/replication/receive/binder.h"
#include "common/replication/seals.h"
#include "common/replication/shard.h"
#include "common/replication/upstream.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::replication {
namespace {

// Each keeps one turn at the store's lock to some milliseconds.
constexpr size_t kMaxAsksPerErrand = 512;
constexpr size_t kSeriesPerErrand = 2048;
constexpr size_t kPartsPerTurn = 1024;

// The pause before a sibling is asked again doubles, and grows with the parts that wait.
constexpr Millis kFirstPatience{100};
constexpr Millis kLongestPatience = std::chrono::seconds(5);
constexpr size_t kPostponedPerMilli = 5;

std::vector<TimeRange> MendableGapsOf(const store::Part& part, const store::Floors& floors) {
  SpanSet gaps;
  for (const auto& [range, reason] : part.ledger().Gaps({floors.Of(part), kAllTime.before})) {
    if (IsMendable(reason)) gaps.Set(range, true);
  }
  std::vector<TimeRange> ranges;
  for (const auto& span : gaps) ranges.push_back(span.range);
  return ranges;
}

}  // namespace

store::PartSet PartsWithGaps(const store::ChildStore& child) {
  return child.catalog().Select([](const store::Summary& parts) { return parts.has_gaps; });
}

void Borrower::StartOver() {
  for (Errand& errand : in_flight_) errand.is_void = true;
  for (const auto& [part, open] : std::exchange(open_, {})) unasked_.Add(part);
  jobs_.clear();
  comparison_.reset();
  comparison_due_ = Instant();
}

void Borrower::Refuse(Instant retry) {
  StartOver();
  in_flight_.pop_front();
  finished_.Add(std::exchange(unasked_, {}));
  finished_.Add(std::exchange(postponed_, {}));
  resting_until_ = retry;
}

size_t Borrower::queue_size() const {
  size_t size = unasked_.size() + postponed_.size() + jobs_.size();
  for (const Errand& errand : in_flight_) size += errand.jobs.size();
  return size + (comparison_ && comparison_->next_part ? 1 : 0);
}

// The gaps go first, since upstream waits for them.
bool Borrower::MayList() const {
  return unasked_.empty() && open_.empty() && jobs_.size() < kPartsPerTurn &&
         (!comparison_ ||
          ((comparison_->next_part || comparison_->awaits_seals()) && !comparison_->is_listing));
}

std::optional<Instant> Borrower::WakeAt() const {
  std::optional<Instant> next;
  if (!jobs_.empty() || !unasked_.empty() || owes_report_) next = Instant();
  if (!postponed_.empty()) next = Earlier(next, ask_again_);
  if (MayList()) next = Earlier(next, comparison_ ? Instant() : comparison_due_);
  return next ? std::optional(std::max(*next, resting_until_)) : std::nullopt;
}

void Borrower::Queue(Job job, bool is_first) {
  ++(job.gap_of ? open_[*job.gap_of].jobs : comparison_.value().open_jobs);
  is_first ? jobs_.push_front(std::move(job)) : jobs_.push_back(std::move(job));
}

void Borrower::Finish(const Job& job, Instant now) {
  if (!job.gap_of) {
    --comparison_.value().open_jobs;
    return;
  }
  const auto it = open_.find(*job.gap_of);
  if (--it->second.jobs > 0) return;
  if (it->second.must_wait) {
    if (postponed_.empty()) {
      patience_ = std::clamp(2 * patience_, kFirstPatience, kLongestPatience);
    }
    postponed_.Add(it->first);
    ask_again_ = now + std::max(patience_, Millis(postponed_.size() / kPostponedPerMilli));
  }
  finished_.Add(it->first);
  open_.erase(it);
}

absl::Status Borrower::QueueGaps(const BorrowerContext& context) {
  if (!postponed_.empty() && context.now >= ask_again_) {
    unasked_.Add(std::exchange(postponed_, {}));
  } else if (postponed_.empty() && unasked_.empty() && open_.empty()) {
    patience_ = {};
  }
  for (size_t parts = 0; parts < kPartsPerTurn && !unasked_.empty(); ++parts) {
    if (open_.size() >= kPartsPerTurn) break;
    const PartId id = *unasked_.begin();
    unasked_.Remove(id);
    postponed_.Remove(id);
    // What is under way may be for less than the part lacks by now.
    if (const auto it = open_.find(id); it != open_.end()) {
      it->second.must_wait = true;
      continue;
    }
    finished_.Add(id);
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, context.child.catalog().Find(id));
    if (part == nullptr) continue;
    const std::vector<TimeRange> gaps = MendableGapsOf(*part, context.floors);
    if (gaps.empty()) continue;
    const auto name = std::make_shared<v1::Definition>();
    name->set_labels(std::string(part->chart().labels.packed()));
    name->set_number(part->number());
    for (const TimeRange range : gaps) Queue({name, range, id}, /*is_first=*/false);
  }
  return absl::OkStatus();
}

absl::Status Borrower::AddAsks(const BorrowerContext& context, Errand& errand) {
  const store::ChildStore& child = context.child;
  for (size_t series = 0, bytes = 0; !jobs_.empty() && errand.jobs.size() < asks_per_errand_ &&
                                     series < kSeriesPerErrand &&
                                     bytes < config_.max_batch_bytes;) {
    Job& job = errand.jobs.emplace_back(std::move(jobs_.front()));
    jobs_.pop_front();
    GAPLESS_ASSIGN_OR_RETURN(const Adopted own, FindAdopted(child, *job.definition));
    TimeRange held_in = own.part == nullptr ? job.range : own.part->held().Intersect(job.range);
    if (held_in.length() <= Millis(1)) held_in = job.range;
    job.middle = held_in.after + held_in.length() / 2;
    const bool is_of_own_part = job.gap_of && own.part != nullptr;
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint held,
                             is_of_own_part ? store::FingerprintOf(child, *own.part, job.range)
                                            : store::FingerprintOf(child, own.series, job.range));
    v1::Ask& ask = errand.asks.emplace_back();
    ask.set_labels(job.definition->labels());
    ask.set_number(job.definition->number());
    PutSpan(job.range, *ask.mutable_span());
    if (held.samples > 0) PutFingerprint(held, *ask.mutable_held());
    series += is_of_own_part ? own.part->dimensions().size() : own.series.size();
    bytes += ask.ByteSizeLong();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<v1::Errand>> Borrower::NextErrand(const BorrowerContext& context) {
  if (context.now < resting_until_) return std::nullopt;
  const bool is_due =
      !comparison_ && MayList() && comparison_due_ && *comparison_due_ <= context.now;
  if (is_due && std::exchange(has_loss_, false)) AskAbout(PartsWithGaps(context.child));
  GAPLESS_RETURN_IF_ERROR(QueueGaps(context));
  if (is_due) {
    comparison_ = {.nameless = MendableNameless(context.child, context.floors)};
    comparison_due_.reset();
  }

  v1::Errand message;
  Errand errand;
  if (comparison_ && MayList()) {
    errand.is_listing = comparison_->is_listing = true;
    if (const auto from = comparison_->next_part) {
      message.set_list_from(Raw(*from));
      if (!comparison_->nameless.empty())
        PutSpan(comparison_->nameless, *message.mutable_gaps_in());
    } else {
      message.set_seals_revision(Raw(comparison_->seals));
    }
  } else {
    GAPLESS_RETURN_IF_ERROR(AddAsks(context, errand));
    if (errand.asks.empty() && !owes_report_) return std::nullopt;
    message.mutable_asks()->Add(errand.asks.begin(), errand.asks.end());
  }
  owes_report_ = false;
  message.set_child(context.child.name());
  const auto& marks = context.child.state().siblings;
  if (const auto mark = marks.find(sibling_.name); mark != marks.end()) {
    message.mutable_reached()->set_run(Raw(mark->second.run));
    message.mutable_reached()->set_revision(Raw(mark->second.revision));
    message.set_has_declined(mark->second.has_declined);
  }
  in_flight_.push_back(std::move(errand));
  return message;
}

ApplyResult Borrower::Take(v1::Delivery& delivery, const BorrowerContext& context,
                           Mending& mending) {
  Errand errand = std::move(in_flight_.front());
  in_flight_.pop_front();
  if (errand.is_void) return {};
  ApplyResult result = errand.is_listing ? TakeListing(delivery, context, mending)
                                         : TakeReplies(delivery, errand, context, mending);
  if (result.ok()) EndComparisonIfDone(context);
  return result;
}

ApplyResult Borrower::TakeListing(const v1::Delivery& delivery, const BorrowerContext& context,
                                  Mending& mending) {
  Comparison& comparison = comparison_.value();
  comparison.is_listing = false;
  if (!comparison.next_part) {
    const Revision reached{delivery.seals().revision()};
    if (std::exchange(comparison.seals, reached) >= reached)
      return ApplyResult::PeerFault("the seals go backwards");
    return TakeSeals(context.child, delivery.seals());
  }
  if (delivery.has_next_part() && PartId{delivery.next_part()} <= comparison.next_part) {
    return ApplyResult::PeerFault("a listing goes backwards");
  }
  comparison.next_part =
      delivery.has_next_part() ? std::optional(PartId{delivery.next_part()}) : std::nullopt;
  if (!comparison.standing) {
    comparison.standing = mending.sibling;
    comparison.seals = Revision{delivery.since()};
    BeginComparison(mending, sibling_.name, sibling_.store_id, Revision{delivery.since()},
                    context.hears_upstream);
  }
  for (const v1::Span& span : delivery.gaps()) {
    const absl::StatusOr<TimeRange> gap = GetSpan(span);
    if (!gap.ok() || delivery.gaps_size() > static_cast<int>(Ledger::kMaxSpans)) {
      return ApplyResult::PeerFault("a listing has a bad gap, or too many");
    }
    AddSpan(*gap, comparison.gaps);
  }
  const Time skipped_until =
      config_.window == Millis(0) ? kAllTime.after : mending.sibling.extent.before - config_.window;
  for (const v1::Listed& listed : delivery.listed()) {
    if (auto result = InheritGaps(mending, listed, skipped_until); !result.ok()) return result;
    const v1::Definition& definition = listed.definition();
    GAPLESS_ASSIGN_OR_RETURN(
        const store::Part* part,
        context.child.catalog().FindPart(Labels::FromPacked(definition.labels()).value(),
                                         definition.number()));
    const auto shared = std::make_shared<const v1::Definition>(definition);
    const TimeRange held = GetSpan(listed.held()).value();
    if (HasDeclined(context.child, part, held)) NoteDeclined(context.child, sibling_.name);
    for (const TimeRange range : WelcomeIn(context.floors, part, held)) {
      Queue({shared, range}, /*is_first=*/false);
    }
    comparison.series += definition.dimensions_size();
  }
  return {};
}

// Of two siblings that lack the same, one fetches it and the other waits. That is the one that has
// begun, or else the one that ranks higher for the child.
absl::StatusOr<bool> Borrower::MustWait(const Job& job, const v1::Reply& reply,
                                        const BorrowerContext& context,
                                        const Mending& mending) const {
  const store::ChildStore& child = context.child;
  GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child.catalog().Find(job.gap_of.value()));
  if (part == nullptr) return false;
  const bool is_wanted = part->ledger().wanted().Overlaps(job.range);
  if (is_wanted && context.now < context.patient_until) return true;
  if (!mending.sibling.Hears(part->is_priority())) return false;
  const std::optional<Revision> known = RevisionOfReply(mending, *part, reply);
  if (context.now < context.awaits_news_until && known < NeededFor(mending, *part) &&
      part->ledger().Gaps(job.range).size() > 0) {
    return true;
  }
  if (!is_wanted || mending.sibling.path != UpstreamOf(child).path) return false;
  return reply.prospect() == v1::Reply::PROSPECT_FETCHING ||
         (reply.prospect() == v1::Reply::PROSPECT_UNDECIDED &&
          RankOf(sibling_.store_id, child.name()) >
              RankOf(child.store_state().store_id, child.name()));
}

ApplyResult Borrower::TakeReplies(v1::Delivery& delivery, Errand& errand,
                                  const BorrowerContext& context, Mending& mending) {
  const size_t replies = delivery.replies_size();
  if (replies > errand.jobs.size() || (replies == 0 && !errand.jobs.empty())) {
    return ApplyResult::PeerFault("a delivery does not fit its errand");
  }
  if (replies < errand.jobs.size()) {
    asks_per_errand_ = replies;
  } else if (replies >= asks_per_errand_) {
    asks_per_errand_ = std::min(2 * replies, kMaxAsksPerErrand);
  }
  for (Job& job : errand.jobs | std::views::drop(replies) | std::views::reverse) {
    jobs_.push_front(std::move(job));
  }
  for (size_t i = 0; i < replies; ++i) {
    const Job& job = errand.jobs[i];
    v1::Reply& reply = *delivery.mutable_replies(static_cast<int>(i));
    const auto go_on = [&](TimeRange range) {
      if (!range.empty()) Queue({job.definition, range, job.gap_of}, /*is_first=*/true);
    };
    if (reply.differs()) {
      if (job.range.length() <= Millis(1))
        return ApplyResult::PeerFault("an instant is to be halved");
      go_on({job.middle, job.range.before});
      go_on({job.range.after, job.middle});
    } else {
      if (reply.has_answer()) {
        if (auto result = TakeReply(mending, errand.asks[i], reply); !result.ok()) return result;
      }
      if (reply.has_answer() && reply.has_more()) {
        go_on({ClampedTime(reply.answer().covered().before()), job.range.before});
      }
      if (job.gap_of) {
        GAPLESS_ASSIGN_OR_RETURN(const bool must_wait, MustWait(job, reply, context, mending));
        open_.at(*job.gap_of).must_wait |= must_wait;
      }
    }
    Finish(job, context.now);
  }
  return {};
}

void Borrower::EndComparisonIfDone(const BorrowerContext& context) {
  if (!comparison_ || comparison_->next_part || comparison_->open_jobs > 0 ||
      comparison_->awaits_seals())
    return;
  Mending mending{context.child, comparison_->standing.value(), context.floors, context.needed};
  SpanSet whole;
  for (const TimeRange range : comparison_->gaps.Holes(comparison_->nameless))
    whole.Set(range, true);
  EndComparison(mending, sibling_.name, whole, context.hears_upstream);
  compared_ = context.now;
  compared_series_ = comparison_->series;
  comparison_.reset();
  owes_report_ = true;
}

}  // namespace gapless::replication
