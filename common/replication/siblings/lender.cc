#include "common/replication/siblings/lender.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/replication/receive/binder.h"
#include "common/replication/seals.h"
#include "common/replication/send/announcer.h"
#include "common/replication/send/answer.h"
#include "common/replication/siblings/standing.h"
#include "common/replication/upstream.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::replication {
namespace {

constexpr int kHoldingsPerMessage = 1024;
// A sibling leaves a child alone whose samples are all too old for it, and must hear of newer ones.
constexpr Millis kRetoldAfter = std::chrono::hours(1);
// Both keep one turn at the store's lock to some milliseconds.
constexpr size_t kExaminedPerListing = 1024;
constexpr size_t kSeriesPerDelivery = 2048;

// 0 unless the mark lies in this store's history.
Revision RevisionOf(const v1::Mark& mark, const store::StoreState& store_state) {
  const Revision revision{mark.revision()};
  return HasPassed(store_state.runs, store_state.revision, RunId{mark.run()}, revision)
             ? revision
             : Revision{0};
}

absl::Status PutListed(const store::ChildStore& child, const store::Part& part, Revision since,
                       v1::Listed& listed) {
  PutDefinition(part, *listed.mutable_definition());
  if (!part.held().empty()) PutSpan(part.held(), *listed.mutable_held());
  SpanSet old;
  if (since > Revision{0}) old.Set(kAllTime, true);
  for (const auto& [range, revision] : part.changed()) {
    if (revision > since) old.Erase(range);
  }
  for (const auto& [range, reason] : part.ledger().Gaps(kAllTime)) {
    if (StateOf(reason) == GapState::kPending) continue;
    // What this store has itself removed leaves no mark of a change, so it may be new at any time.
    const bool is_unmarked = reason == GapReason::kEvicted || reason == GapReason::kDamaged;
    if (!is_unmarked && part.definition_revision() <= since && old.Holes(range).empty()) continue;
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint held, store::FingerprintOf(child, part, range));
    v1::Listed::Gap& gap = *listed.add_gaps();
    PutSpan(range, *gap.mutable_span());
    gap.set_reason(static_cast<v1::GapReason>(reason));
    gap.set_samples(held.samples);
  }
  return absl::OkStatus();
}

absl::Status List(const store::ChildStore& child, Revision since, const v1::Errand& errand,
                  size_t bytes, v1::Delivery& delivery) {
  const TimeRange gaps_in = GetSpan(errand.gaps_in()).value();
  const auto is_concerned = [&](const store::Summary& parts) {
    return parts.last_change > since || (parts.extent.Overlaps(gaps_in) &&
                                         (parts.has_gaps || parts.removed_until > gaps_in.after));
  };
  PartId next{errand.list_from()};
  const store::PartSet ids = child.catalog().Select(is_concerned, next, kExaminedPerListing);
  bool has_more = ids.size() >= kExaminedPerListing;
  SpanSet gaps;
  size_t used = 0;
  for (const PartId id : ids) {
    has_more |= used >= bytes;
    if (used >= bytes) break;
    next = store::After(id);
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child.catalog().Find(id));
    for (const auto& gap : part->ledger().Gaps(gaps_in)) AddSpan(gap.range, gaps);
    if (part->last_change() <= since) continue;
    v1::Listed& listed = *delivery.add_listed();
    GAPLESS_RETURN_IF_ERROR(PutListed(child, *part, since, listed));
    used += listed.ByteSizeLong();
  }
  if (has_more) delivery.set_next_part(Raw(next));
  for (const auto& gap : gaps) PutSpan(gap.range, *delivery.add_gaps());
  return absl::OkStatus();
}

v1::Reply::Prospect ProspectOf(const store::ChildStore& child, const store::Part& part,
                               TimeRange range, const Referrals* referrals) {
  if (referrals == nullptr || UpstreamOf(child).paused || !part.binding() ||
      !part.ledger().wanted().Overlaps(range)) {
    return v1::Reply::PROSPECT_UNSPECIFIED;
  }
  return referrals->Holds(part.id()) ? v1::Reply::PROSPECT_UNDECIDED : v1::Reply::PROSPECT_FETCHING;
}

absl::StatusOr<Answered> Reply(const store::ChildStore& child, const store::Part& part,
                               const v1::Ask& ask, TimeRange range, size_t bytes,
                               const ReplicationConfig& config, v1::Reply& reply) {
  if (!part.extent().empty()) PutSpan(part.extent(), *reply.mutable_extent());
  reply.set_is_priority(part.is_priority());
  reply.set_is_renumbered(part.binding() && !IsNumberedAlike(part));
  Request request{.range = range, .limit = range.before};
  if (const Fingerprint theirs = GetFingerprint(ask.held()); theirs.samples > 0) {
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint own, store::FingerprintOf(child, part, range));
    if (own == theirs) {
      request.held = own;
    } else if (std::min(own.samples, theirs.samples) > config.max_resent_samples &&
               range.length() > Millis(1)) {
      reply.set_differs(true);
      return Answered{};
    }
  }
  v1::Answer& answer = *reply.mutable_answer();
  GAPLESS_ASSIGN_OR_RETURN(Answered answered,
                           WriteAnswer(child, &part, request,
                                       {kAllTime.length(), bytes, codec::kMaxBlockBytes}, answer));
  reply.set_has_more(!answered.is_last);
  if (answer.blocks().empty()) return answered;
  PutDefinition(part, *reply.mutable_definition());
  answered.bytes += reply.definition().ByteSizeLong();
  return answered;
}

}  // namespace

absl::Status Lender::Handle(Message& message) {
  if (!message.has_errand()) return absl::InvalidArgumentError("a sibling may send only errands");
  if (errands_.size() >= kMaxErrandsInFlight) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxErrandsInFlight, " errands"));
  }
  GAPLESS_RETURN_IF_ERROR(GetSpan(message.errand().gaps_in()).status());
  for (const v1::Ask& ask : message.errand().asks()) {
    GAPLESS_RETURN_IF_ERROR(GetSpan(ask.span()).status());
    GAPLESS_RETURN_IF_ERROR(Labels::FromPacked(ask.labels()).status());
  }
  errands_.push_back(std::move(*message.mutable_errand()));
  return absl::OkStatus();
}

bool Lender::Lends(const store::ChildStore& child) const {
  return child.state().upstream && !UpstreamOf(child).forgotten && session_.MayCarry(child.name());
}

bool Lender::HasCaughtUp(const store::ChildStore& child) const {
  const auto it = loans_.find(child.name());
  return it != loans_.end() && it->second.reached > Revision{0} && !it->second.has_declined &&
         it->second.reached >= child.last_change();
}

absl::Status Lender::Pump(const store::ReadView& view,
                          std::span<const store::ChildStore* const> changed, bool is_all) {
  TellHoldings(view, changed, is_all);
  for (; !errands_.empty(); errands_.pop_front()) {
    Message message;
    v1::Delivery& delivery = *message.mutable_delivery();
    const store::ChildStore* child = view.Find(errands_.front().child());
    if (child != nullptr && loans_.contains(child->name()) && Lends(*child)) {
      GAPLESS_RETURN_IF_ERROR(Deliver(*child, errands_.front(), delivery));
    }
    session_.Send(std::move(message));
  }
  return absl::OkStatus();
}

void Lender::TellHoldings(const store::ReadView& view,
                          std::span<const store::ChildStore* const> changed, bool is_all) {
  Message message;
  const auto add = [&](const std::string& child) -> v1::Holding& {
    if (message.inventory().holdings_size() == kHoldingsPerMessage) {
      session_.Send(std::exchange(message, {}));
    }
    v1::Holding& holding = *message.mutable_inventory()->add_holdings();
    holding.set_child(child);
    return holding;
  };
  if (is_all) {
    std::erase_if(loans_, [&](const auto& entry) {
      const store::ChildStore* child = view.Find(entry.first);
      if (child != nullptr && Lends(*child)) return false;
      add(entry.first).set_is_gone(true);
      return true;
    });
  }
  for (const store::ChildStore* child : changed) {
    if (!Lends(*child)) continue;
    const auto [it, is_new] = loans_.try_emplace(child->name());
    Loan& loan = it->second;
    const Time held_until = child->catalog().empty() ? Time() : child->extent().before;
    const bool is_news =
        loan.has_news ? held_until > loan.held_until + kRetoldAfter
                      : std::max(child->last_change(), child->state().seals_revision) > loan.listed;
    if (!is_new && !is_news) continue;
    loan.has_news = true;
    loan.held_until = held_until;
    v1::Holding& holding = add(child->name());
    holding.set_held_after(ToUnixMillis(child->extent().after));
    holding.set_held_until(ToUnixMillis(held_until));
  }
  const bool is_first_whole = is_all && !std::exchange(has_told_all_, true);
  if (is_first_whole) message.mutable_inventory()->set_is_whole(true);
  if (message.has_inventory()) session_.Send(std::move(message));
}

absl::Status Lender::Deliver(const store::ChildStore& child, const v1::Errand& errand,
                             v1::Delivery& delivery) {
  const std::shared_ptr<const Referrals> referrals = referrals_.Of(child.name());
  Standing::Of(child, referrals.get()).Put(*delivery.mutable_standing());
  const size_t bytes = std::clamp<size_t>(errand.bytes(), 1, config_.max_batch_bytes);
  Loan& loan = loans_.at(child.name());
  loan.reached = RevisionOf(errand.reached(), child.store_state());
  loan.has_declined = errand.has_declined();
  if (errand.has_seals_revision()) {
    return PutSeals(child, Revision{errand.seals_revision()}, bytes, *delivery.mutable_seals());
  }
  if (errand.has_list_from()) {
    if (errand.list_from() == 0) {
      loan.has_news = false;
      loan.listed = child.store_state().revision;
    }
    delivery.set_since(Raw(loan.reached));
    return List(child, loan.reached, errand, bytes, delivery);
  }

  size_t used = 0;
  size_t series = 0;
  size_t weight = 0;
  for (const v1::Ask& ask : errand.asks()) {
    if (used >= bytes || series >= kSeriesPerDelivery || weight >= kMaxBatchSamples / 2) break;
    v1::Reply& reply = *delivery.add_replies();
    GAPLESS_ASSIGN_OR_RETURN(
        const store::Part* part,
        child.catalog().FindPart(Labels::FromPacked(ask.labels()).value(), ask.number()));
    series += part == nullptr ? 1 : std::max<size_t>(part->dimensions().size(), 1);
    if (part == nullptr) continue;
    const TimeRange range = GetSpan(ask.span()).value();
    reply.set_prospect(ProspectOf(child, *part, range, referrals.get()));
    GAPLESS_ASSIGN_OR_RETURN(const Answered answered,
                             Reply(child, *part, ask, range, bytes - used, config_, reply));
    used += answered.bytes;
    weight += answered.weight;
  }
  return absl::OkStatus();
}

}  // namespace gapless::replication
