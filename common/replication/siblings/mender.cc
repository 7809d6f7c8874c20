#include "common/replication/siblings/mender.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/model/series_name.h"
#include "common/replication/provenance.h"
#include "common/replication/siblings/lender.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

using std::chrono::seconds;

// Before upstream is asked, the siblings get this long to connect after a start, and to learn that
// a child has come to both. A child that keeps a schedule hangs up after 2 s without requests.
constexpr Millis kPatienceAfterStart = seconds(3);
constexpr Millis kPatienceWithSubscription = seconds(1);
constexpr Millis kPatienceWithNews = seconds(5);
// Comparing a series takes up to some tens of microseconds, so this leaves it a few percent.
constexpr size_t kPauseMillisPerSeries = 1;
constexpr Millis kLongestComparisonPause = std::chrono::hours(1);
constexpr Millis kPauseAfterRefusal = seconds(10);
constexpr size_t kMaxRememberedSiblings = 4096;

}  // namespace

void Mender::Add(Session& session) {
  links_[session.id()].session = &session;
  if (counters_.size() >= kMaxRememberedSiblings) counters_.clear();
  SiblingStatus& counters = counters_[session.peer().name];
  counters.name = session.peer().name;
  counters.address = session.address();
}

void Mender::Remove(const Session& session) {
  if (links_.erase(session.id()) == 0) return;
  for (auto& [name, copy] : copies_) {
    DropBorrower(name, copy, session.id());
  }
}

void Mender::DropBorrower(const std::string& child, Copy& copy, StreamId stream) {
  if (copy.borrowers.erase(stream) == 0) return;
  for (const auto& [id, other] : copy.borrowers) links_.at(id).due.insert(child);
  if (const auto referrals = copy.referrals.lock()) copy.unreviewed = referrals->held();
  releasing_.insert(child);
}

bool Mender::MayMend(const std::string& child, const store::ReadView& view) const {
  if (!config_.backfill || !config_.shard.Owns(child) || !view.writable().ok()) return false;
  const store::ChildStore* own = view.Find(child);
  return own == nullptr ? view.children().size() < config_.max_children
                        : own->state().upstream && !UpstreamOf(*own).forgotten;
}

ApplyResult Mender::Handle(const Session& session, Message& message, size_t bytes,
                           store::WriteTxn& transaction) {
  Link& link = links_.at(session.id());
  if (message.has_inventory()) return TakeInventory(link, message.inventory(), transaction);
  if (message.has_delivery() && !link.errands.empty()) {
    return TakeDelivery(link, *message.mutable_delivery(), bytes, transaction);
  }
  return ApplyResult::PeerFault("a sibling sends what was not asked for");
}

ApplyResult Mender::TakeInventory(Link& link, const v1::Inventory& inventory,
                                  store::WriteTxn& transaction) {
  for (const v1::Holding& holding : inventory.holdings()) {
    const std::string& name = holding.child();
    if (!CheckNodeName(name).ok() || link.holdings.size() > config_.max_children) {
      return ApplyResult::PeerFault("an inventory has a bad name, or too many");
    }
    if (!link.session->MayCarry(name) || !config_.shard.Owns(name)) continue;
    if (holding.is_gone()) {
      link.holdings.erase(name);
    } else {
      link.holdings.insert(name);
      if (MayMend(name, transaction)) AwaitUncompared(link, holding, transaction);
    }
    Review(name, transaction);
    if (const auto copy = copies_.find(name); copy != copies_.end()) {
      NoteNews(link, name, copy->second);
    }
  }
  if (inventory.is_whole()) {
    link.knows_all = true;
    ReviewAll(transaction);
  }
  return {};
}

// The first comparison tells what is to come. It may be long before that begins.
void Mender::AwaitUncompared(const Link& link, const v1::Holding& holding,
                             store::WriteTxn& transaction) {
  const std::string& sibling = link.session->peer().name;
  // An ephemeral child that has been removed here must not come back empty.
  const Time expired =
      ExpiredUntil(transaction.store_state().retention_time, config_.retention.longest());
  TimeRange span{std::max(expired, ClampedTime(holding.held_after())),
                 ClampedTime(holding.held_until())};
  if (store::ChildStore* own = transaction.Find(holding.child())) {
    if (link.knows_all || own->state().siblings.contains(sibling)) return;
    span = span.Intersect({sink_.Wanted(*own).highest(),
                           own->extent().empty() ? kAllTime.before : own->extent().after});
  }
  if (span.empty()) return;
  store::ChildStore& child = transaction.FindOrAdd(holding.child());
  EditUpstream(child);
  Await(child, sibling, span);
  has_news_ = true;
}

void Mender::NoteNews(Link& link, const std::string& child, Copy& copy) {
  const auto it = copy.borrowers.find(link.session->id());
  if (it == copy.borrowers.end()) return;
  // Without upstream, the comparisons are all that brings the child's new samples.
  const size_t series =
      copy.referrals.expired() ? it->second->compared_series() : link.compared_series;
  it->second->NoteNews(std::clamp(Millis(series * kPauseMillisPerSeries), config_.comparison_pause,
                                  std::max(config_.comparison_pause, kLongestComparisonPause)));
  link.due.insert(child);
}

BorrowerContext Mender::ContextOf(store::ChildStore& child, const Copy& copy) const {
  const std::shared_ptr<const Referrals> referrals = copy.referrals.lock();
  return {.child = child,
          .floors = sink_.Wanted(child),
          .now = clocks_.Now(),
          .needed = std::min(copy.needed, child.replica().progress().heard_revision),
          .hears_upstream = referrals != nullptr,
          .patient_until = referrals ? PatientUntil(*referrals) : Instant(),
          .awaits_news_until = copy.referred + kPatienceWithNews};
}

Instant Mender::PatientUntil(const Referrals& referrals) const {
  return std::max(started_ + kPatienceAfterStart, referrals.began() + kPatienceWithSubscription);
}

ApplyResult Mender::TakeDelivery(Link& link, v1::Delivery& delivery, size_t bytes,
                                 store::WriteTxn& transaction) {
  const auto [name, errand] = std::move(link.errands.front());
  link.errands.pop_front();
  SiblingStatus& counters = counters_[link.session->peer().name];
  counters.bytes += bytes;
  if (link.bytes_per_second != 0) {
    link.paced_until = std::max(link.paced_until, clocks_.Now()) +
                       std::chrono::microseconds(bytes * 1'000'000 / link.bytes_per_second);
  }
  Review(name, transaction);
  // The borrower may have gone since, and another have taken its place.
  if (errand.expired()) return {};
  Copy& copy = copies_.at(name);
  Borrower& borrower = *errand.lock();
  for (const auto& [id, other] : copy.borrowers) links_.at(id).due.insert(name);
  releasing_.insert(name);

  const absl::StatusOr<Standing> standing = Standing::From(delivery.standing());
  if (!standing.ok()) return ApplyResult::PeerFault(standing.status());
  store::ChildStore& child = *transaction.Find(name);
  const BorrowerContext context = ContextOf(child, copy);
  const std::vector<StoreId>& path = UpstreamOf(child).path;
  const bool is_clone = context.hears_upstream && standing->Hears(/*is_priority=*/true) &&
                        path.size() == 1 && standing->path.size() == 1 && path != standing->path;
  if (is_clone) {
    link.session->Report({.is_fault = true,
                          .message = "a sibling has another machine under this name",
                          .child = name});
    StopAwaiting(child, link.session->peer().name);
  }
  if (is_clone || !delivery.has_standing()) {
    borrower.Refuse(context.now + kPauseAfterRefusal);
    copy.has_refused = true;
    return {};
  }

  Mending mending{child, *standing, context.floors, context.needed};
  const auto before = std::tuple(child.store_state().revision, child.AwaitedSpan());
  link.compared_series -= std::min(link.compared_series, borrower.compared_series());
  AddSources(child, standing->sources);
  ApplyResult result = borrower.Take(delivery, context, mending);
  SettleSources(child, context.floors);
  link.compared_series += borrower.compared_series();
  counters.samples += mending.stored_samples;
  counters.conflicts += mending.conflicts;
  has_news_ |= before != std::tuple(child.store_state().revision, child.AwaitedSpan());
  if (std::exchange(copy.has_refused, false)) AskAboutGaps(child, copy, std::nullopt);
  return result;
}

void Mender::AskAboutGaps(store::ChildStore& child, Copy& copy, std::optional<StreamId> only) {
  copy.needed = child.replica().progress().heard_revision;
  copy.referred = clocks_.Now();
  const store::PartSet parts = PartsWithGaps(child);
  if (const auto referrals = copy.referrals.lock()) {
    referrals->Hold(parts);
    copy.unreviewed.Add(parts);
    releasing_.insert(child.name());
  }
  for (auto& [id, borrower] : copy.borrowers) {
    if (only && id != only) continue;
    borrower->AskAbout(parts);
    // The child looks incomplete until the next comparison ends.
    if (!child.AwaitedSpan().empty() && !copy.referrals.expired()) borrower->CompareSoon();
    // Only the end of a comparison closes a gap that names no part.
    NoteNews(links_.at(id), child.name(), copy);
  }
}

void Mender::ReviewAll(store::WriteTxn& transaction) {
  if (!config_.has_siblings) return;
  referrals_.DropEnded();
  std::erase_if(copies_, [&](const auto& copy) { return !transaction.Find(copy.first); });
  for (const auto& [name, child] : transaction.children()) Review(name, transaction);
}

void Mender::Review(const std::string& name, store::WriteTxn& transaction) {
  if (!config_.has_siblings) return;
  store::ChildStore* child = transaction.Find(name);
  const auto old = copies_.find(name);
  if (old != copies_.end() && old->second.events->Has(store::Event::kCleared)) copies_.erase(old);
  if (child == nullptr) return;
  Copy& copy = copies_[name];
  if (!copy.events) copy.events = child->Watch();

  const std::shared_ptr<Referrals> referrals = referrals_.Of(name);
  bool has_new_gaps = referrals && copy.referrals.lock() != referrals;
  copy.referrals = referrals;
  if (copy.events->Take(store::Event::kRecompare)) {
    for (auto& [id, borrower] : copy.borrowers) borrower->StartOver();
    has_new_gaps = true;
  }
  ReviewBorrowers(*child, copy, MayMend(name, transaction));
  if (has_new_gaps) AskAboutGaps(*child, copy, std::nullopt);
  if (referrals && referrals->TakeLoss()) {
    copy.needed = child->replica().progress().heard_revision;
    for (auto& [id, borrower] : copy.borrowers) {
      borrower->NoteLoss();
      NoteNews(links_.at(id), name, copy);
    }
  }

  const store::PartSet fresh = referrals ? referrals->TakeFresh() : store::PartSet();
  if (fresh.empty()) return;
  copy.referred = clocks_.Now();
  copy.unreviewed.Add(fresh);
  releasing_.insert(name);
  for (auto& [id, borrower] : copy.borrowers) {
    borrower->AskAbout(fresh);
    links_.at(id).due.insert(name);
  }
}

void Mender::ReviewBorrowers(store::ChildStore& child, Copy& copy, bool may_mend) {
  for (auto& [id, link] : links_) {
    const bool is_held = link.holdings.contains(child.name());
    const std::string& sibling = link.session->peer().name;
    if (may_mend && !is_held && link.knows_all && child.state().siblings.contains(sibling)) {
      GiveUpAwaited(child, sibling, GapReason::kLostAtSibling);
      SettleSources(child, sink_.Wanted(child));
    }
    if (may_mend && is_held && !UpstreamOf(child).paused) {
      if (copy.borrowers.contains(id)) continue;
      copy.borrowers[id] = std::make_shared<Borrower>(config_, link.session->peer());
      AskAboutGaps(child, copy, id);
    } else {
      DropBorrower(child.name(), copy, id);
    }
  }
}

std::optional<Instant> Mender::Release(Copy& copy) {
  for (auto& [id, borrower] : copy.borrowers) copy.unreviewed.Add(borrower->TakeFinished());
  const std::shared_ptr<Referrals> referrals = copy.referrals.lock();
  if (referrals && !copy.unreviewed.empty() && clocks_.Now() < PatientUntil(*referrals)) {
    return PatientUntil(*referrals);
  }
  const store::PartSet parts = std::exchange(copy.unreviewed, {});
  if (!referrals) return std::nullopt;
  for (const PartId part : parts) {
    const auto is_busy = [&](const auto& entry) { return entry.second->IsBusyWith(part); };
    if (!referrals->Holds(part) || std::ranges::any_of(copy.borrowers, is_busy)) continue;
    referrals->Release(part);
  }
  return std::nullopt;
}

std::map<std::string, std::string> Mender::Inventoried() const {
  std::map<std::string, std::string> names;
  for (const auto& [id, link] : links_) {
    if (link.knows_all) names[link.session->address()] = link.session->peer().name;
  }
  return names;
}

std::vector<StreamId> Mender::StreamsOf(std::string_view child) const {
  std::vector<StreamId> streams;
  for (const auto& [stream, link] : links_) {
    if (link.holdings.contains(child) && link.session->MayCarry(child)) streams.push_back(stream);
  }
  return streams;
}

size_t Mender::CountBusy() const {
  return std::ranges::count_if(links_,
                               [](const auto& link) { return !link.second.errands.empty(); });
}

std::optional<Instant> Mender::Pump(store::WriteTxn& transaction, const v1::Allowance& allowance) {
  std::optional<Instant> next;
  for (auto& [id, link] : links_) {
    if (link.session->ended()) continue;
    const auto wake_at = Pump(link, transaction, allowance);
    if (wake_at.ok()) {
      next = Earlier(next, *wake_at);
    } else {
      transaction.NoteReadFailure(wake_at.status());
      link.session->End({DisconnectReason::kStore, MessageOf(wake_at.status())});
    }
    // Only a sweep drops a session that has no event of its own.
    if (link.session->ended()) {
      has_news_ = true;
      next = clocks_.Now();
    }
  }
  std::erase_if(releasing_, [&](const std::string& name) {
    const auto copy = copies_.find(name);
    const std::optional<Instant> later =
        copy == copies_.end() ? std::nullopt : Release(copy->second);
    next = Earlier(next, later);
    return !later;
  });
  return next;
}

absl::StatusOr<std::optional<Instant>> Mender::Pump(Link& link, store::WriteTxn& transaction,
                                                    const v1::Allowance& allowance) {
  constexpr size_t kLeastBytes = 1024;
  constexpr size_t kErrandsPerSecond = 4;
  link.bytes_per_second = allowance.backfill_bytes_per_second();
  size_t room = kMaxErrandsInFlight * config_.max_batch_bytes;
  for (const size_t limit :
       {allowance.backfill_bytes_in_flight(), link.bytes_per_second / kErrandsPerSecond}) {
    if (limit != 0) room = std::min(room, std::max(limit, kLeastBytes));
  }
  const size_t bytes = std::min(room, config_.max_batch_bytes);
  const Instant now = clocks_.Now();
  if (link.due.empty()) return std::nullopt;
  if (now < link.paced_until) return link.paced_until;

  std::optional<Instant> next;
  // The children take turns, until none has an errand or there is no more room.
  for (size_t idle = 0; idle < link.due.size();) {
    if (link.errands.size() >= room / bytes) return std::nullopt;
    auto turn = link.due.upper_bound(link.last_served);
    if (turn == link.due.end()) turn = link.due.begin();
    const std::string name = link.last_served = *turn;
    const auto copy = copies_.find(name);
    const std::shared_ptr<Borrower> borrower =
        copy == copies_.end() ? nullptr : BorrowerToServe(copy->second, link.session->id());
    std::optional<Instant> wake_at = borrower ? borrower->WakeAt() : std::nullopt;
    if (wake_at && *wake_at <= now) {
      GAPLESS_ASSIGN_OR_RETURN(
          auto errand, borrower->NextErrand(ContextOf(*transaction.Find(name), copy->second)));
      releasing_.insert(name);
      if (errand) {
        Message message;
        errand->set_bytes(bytes);
        *message.mutable_errand() = *std::move(errand);
        link.session->Send(std::move(message));
        link.errands.emplace_back(name, borrower);
        idle = 0;
        continue;
      }
      wake_at = borrower->WakeAt();
    }
    next = Earlier(next, wake_at);
    wake_at ? ++idle : link.due.erase(name);
  }
  return next;
}

// Two siblings at once would both send the same. A delivery makes the others due again.
std::shared_ptr<Borrower> Mender::BorrowerToServe(const Copy& copy, StreamId stream) {
  const bool must_wait = std::ranges::any_of(copy.borrowers, [&](const auto& other) {
    return other.first != stream && other.second->errands_in_flight() > 0;
  });
  const auto it = copy.borrowers.find(stream);
  return must_wait || it == copy.borrowers.end() ? nullptr : it->second;
}

void Mender::Describe(NodeStatus& status) const {
  std::map<std::string, SiblingStatus> siblings = counters_;
  for (const auto& [id, link] : links_) {
    SiblingStatus& sibling = siblings[link.session->peer().name];
    sibling.connected = true;
    sibling.children = link.holdings.size();
  }
  for (const auto& [name, copy] : copies_) {
    for (const auto& [id, borrower] : copy.borrowers) {
      siblings[links_.at(id).session->peer().name].queue_size += borrower->queue_size();
    }
  }
  for (auto& [name, sibling] : siblings) status.siblings.push_back(std::move(sibling));
}

}  // namespace gapless::replication
