#include "common/replication/send/link_policy.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/base/status.h"

namespace gapless::replication {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kBucketsPerBudget = 32;
// Any period may begin with a full bucket, and end in debt.
constexpr double kPacedShare = 1 - 2 / kBucketsPerBudget;
// As shares of the bucket. Each state lasts a while, since each change costs a message or a dial.
constexpr double kKeptForPriority = 0.5;
constexpr double kNoLongerLow = 0.75;
constexpr double kNoLongerSpent = 0.25;
constexpr double kMostUnsaved = 1.0 / 64;

// With the headers of HTTP/2, TLS, TCP and IP, and the acknowledgement.
constexpr size_t kBytesAroundBatch = 250;
// Each full packet has headers, and so has its acknowledgement.
constexpr size_t kBytesPerHeaderByte = 12;
constexpr double kHeartbeatBytesPerSecond = 0.9;
constexpr double kNewStreamBytes = 6000;
// It is announced, asked for and answered, where a stream would have sent only its rows.
constexpr double kBytesPerPartAfterDial = 60;

}  // namespace

double LinkPolicy::capacity() const {
  return static_cast<double>(options_.budget.bytes) / kBucketsPerBudget;
}

double LinkPolicy::bytes_per_second() const {
  return kPacedShare * static_cast<double>(options_.budget.bytes) /
         Seconds(options_.budget.period).count();
}

void LinkPolicy::Advance(store::WriteTxn& transaction, Environment& environment) {
  const Instant now = environment.Now();
  const store::LinkState& saved = transaction.store_state().link;
  if (saved.metering && saved.metered_flag != options_.metered) {
    transaction.SetLinkState({saved.budget_time, saved.budget_bytes},
                             /*is_edit=*/transaction.writable().ok());
  }
  const store::Metering metering =
      saved.metering.value_or(options_.metered ? store::Metering::kOn : store::Metering::kOff);
  // Whoever switches the link expects that to show at once.
  if (std::exchange(metering_, metering) != metering) next_round_ = now;
  if (!waits_for_rounds_) ++round_;
  if (options_.budget.bytes != 0) AdvanceBudget(transaction, environment, now);
  if (options_.send_interval > Millis(0) && now >= next_round_) {
    ++round_;
    const bool is_on_time = now_ && now - next_round_ < options_.send_interval / 2;
    next_round_ = (is_on_time ? next_round_ : now) + options_.send_interval;
  }
  now_ = now;
}

void LinkPolicy::AdvanceBudget(store::WriteTxn& transaction, Environment& environment,
                               Instant now) {
  store::LinkState link = transaction.store_state().link;
  const Time wall_clock = environment.WallClock();
  if (!now_) {
    balance_ = link.budget_time == Time() ? capacity() : static_cast<double>(link.budget_bytes);
  }
  const Seconds elapsed = now_ ? Seconds(now - *now_) : Seconds(wall_clock - link.budget_time);
  balance_ = std::min(balance_ + bytes_per_second() * std::max(elapsed.count(), 0.0), capacity());

  const uint64_t measured = environment.LinkBytes();
  if (measured > charged_ && is_limited()) {
    balance_ -= static_cast<double>(measured - charged_);
    unsaved_ += static_cast<double>(measured - charged_);
  }
  charged_ = std::max(charged_, measured);
  is_low_ = balance_ < capacity() * (is_low_ || !now_ ? kNoLongerLow : kKeptForPriority);
  is_spent_ = balance_ < (is_spent_ ? capacity() * kNoLongerSpent : 0);

  // A crash must not forget much. Mostly the samples' own commits see to that.
  const bool must_save = unsaved_ > capacity() * kMostUnsaved && transaction.writable().ok();
  if (must_save) unsaved_ = 0;
  link.budget_time = std::max(wall_clock, Time(Millis(1)));
  link.budget_bytes = std::llround(balance_);
  transaction.SetLinkState(link, must_save);
}

absl::Status LinkPolicy::SetMetering(store::Metering metering, store::WriteTxn& transaction) const {
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  store::LinkState link = transaction.store_state().link;
  link.metering = metering;
  link.metered_flag = options_.metered;
  transaction.SetLinkState(link, /*is_edit=*/true);
  return transaction.Commit();
}

void LinkPolicy::NoteSent(size_t message_bytes) {
  if (!is_limited()) return;
  const size_t bytes = message_bytes + message_bytes / kBytesPerHeaderByte + kBytesAroundBatch;
  charged_ += bytes;
  balance_ -= static_cast<double>(bytes);
  unsaved_ += static_cast<double>(bytes);
}

std::optional<GapReason> LinkPolicy::deferral() const {
  if (metering_ == store::Metering::kOn) return GapReason::kMetered;
  return is_limited() && is_low_ ? std::optional(GapReason::kLinkBudget) : std::nullopt;
}

size_t LinkPolicy::room(bool is_priority) const {
  if (!is_priority && deferral()) return 0;
  if (!is_limited()) return std::numeric_limits<size_t>::max();
  const double left = balance_ - (is_priority ? 0 : capacity() * kKeptForPriority);
  return is_spent_ || left < 0 ? 0 : static_cast<size_t>(left) + 1;
}

Instant LinkPolicy::WhenBalanceIs(double bytes) const {
  const Seconds wait((bytes - balance_) / bytes_per_second());
  return now_.value() + std::chrono::ceil<Millis>(std::min<Seconds>(wait, kLongestAbsence));
}

std::optional<Instant> LinkPolicy::closed_until() const {
  if (!is_limited() || !is_spent_) return std::nullopt;
  return WhenBalanceIs(capacity() * kNoLongerSpent + 1);
}

bool LinkPolicy::IsHangingUpCheaper(size_t active_parts) const {
  return gathers() && waits_for_rounds_ &&
         kHeartbeatBytesPerSecond * Seconds(next_round_ - now_.value()).count() >
             kNewStreamBytes + kBytesPerPartAfterDial * static_cast<double>(active_parts);
}

std::optional<Instant> LinkPolicy::WakeAt() const {
  std::optional<Instant> next = closed_until();
  if (gathers()) next = Earlier(next, next_round_);
  if (!is_limited() || !now_) return next;
  // What was sent in this step may have crossed a mark, which only the next step notes.
  const bool has_crossed =
      (!is_low_ && balance_ < capacity() * kKeptForPriority) || (!is_spent_ && balance_ < 0);
  if (has_crossed) return now_;
  return is_low_ ? Earlier(next, WhenBalanceIs(capacity() * kNoLongerLow + 1)) : next;
}

LinkStatus LinkPolicy::status() const {
  LinkStatus status{.is_metered = metering_ == store::Metering::kOn};
  if (is_limited()) status.budget_bytes = std::llround(balance_);
  return status;
}

}  // namespace gapless::replication
