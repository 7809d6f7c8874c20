#include "common/replication/presence.h"

#include <algorithm>
#include <utility>

namespace gapless::replication {
namespace {

// Selectors past this are left out, which only makes queries warn of more.
constexpr size_t kMaxPriorityBytes = 4096;

void PutPriority(const Presence& presence, v1::Presence& message) {
  size_t bytes = 0;
  for (const std::vector<Matcher>& matchers : presence.priority) {
    v1::Presence::Selector selector;
    for (const Matcher& matcher : matchers) {
      v1::Presence::Matcher& sent = *selector.add_matchers();
      sent.set_name(matcher.name);
      sent.set_operation(Raw(matcher.op));
      sent.set_value(matcher.value);
    }
    bytes += selector.ByteSizeLong() + 1;
    if (bytes > kMaxPriorityBytes) return;
    *message.add_priority() = std::move(selector);
  }
}

void GetPriority(const v1::Presence& message, Presence& presence) {
  size_t bytes = 0;
  for (const v1::Presence::Selector& selector : message.priority()) {
    bytes += selector.ByteSizeLong() + 1;
    if (bytes > kMaxPriorityBytes) return;
    std::vector<Matcher> matchers;
    for (const v1::Presence::Matcher& sent : selector.matchers()) {
      if (sent.operation() > Raw(MatchOperator::kNotRegex)) return;
      matchers.push_back({sent.name(), static_cast<MatchOperator>(sent.operation()), sent.value()});
    }
    presence.priority.push_back(std::move(matchers));
  }
}

}  // namespace

void PutPresence(const Presence& presence, v1::Presence& message) {
  if (presence.lacks_series_after)
    message.set_lacks_series_after(ToUnixMillis(*presence.lacks_series_after));
  if (presence.deferred_for) {
    message.set_deferred_for(static_cast<v1::GapReason>(*presence.deferred_for));
  }
  PutPriority(presence, message);
  if (presence.heard_until) message.set_heard_until(ToUnixMillis(*presence.heard_until));
  message.set_is_announcing(presence.is_announcing);
  message.set_send_interval(presence.send_interval.count());
  if (!presence.away) return;
  message.set_expected_by(ToUnixMillis(presence.away->expected_by));
  message.set_is_away(true);
  message.set_last_contact(ToUnixMillis(presence.away->last_contact));
  message.set_reason(PeerText(presence.away->reason));
}

Presence GetPresence(const v1::Presence& message) {
  Presence presence;
  if (message.has_lacks_series_after())
    presence.lacks_series_after = ClampedTime(message.lacks_series_after());
  presence.deferred_for = GapReasonFrom(message.deferred_for());
  GetPriority(message, presence);
  if (message.has_heard_until()) presence.heard_until = ClampedTime(message.heard_until());
  presence.is_announcing = message.is_announcing();
  presence.send_interval =
      std::clamp(Millis(message.send_interval()), Millis(0), kAllTime.length());
  if (message.is_away()) {
    presence.away = {ClampedTime(message.last_contact()), PeerText(message.reason()),
                     ClampedTime(message.expected_by())};
  }
  return presence;
}

}  // namespace gapless::replication
