#include "common/replication/presence.h"

namespace gapless::replication {

void PutPresence(const Presence& presence, v1::Presence& message) {
  if (presence.lacks_series_after)
    message.set_lacks_series_after(ToUnixMillis(*presence.lacks_series_after));
  if (presence.deferred_for) {
    message.set_deferred_for(static_cast<v1::GapReason>(*presence.deferred_for));
  }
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
  if (message.is_away()) {
    presence.away = {ClampedTime(message.last_contact()), PeerText(message.reason()),
                     ClampedTime(message.expected_by())};
  }
  return presence;
}

}  // namespace gapless::replication
