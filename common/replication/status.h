#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/replication/environment.h"
#include "common/replication/peer.h"
#include "common/replication/rate_meter.h"

namespace gapless::replication {

// What has happened to one child's replication with one peer since this process began.
struct ChannelCounters {
  void NoteConnected(const Peer& to, const std::string& at_address, Time now);
  void NoteDisconnected(const Disconnect& why, Time now);
  // The child has said that it will be back after so long.
  void ExpectBack(Time now, Millis back_in);
  void NoteLoss(Time now);
  void Count(Lane lane, size_t sample_count, size_t byte_count, Instant now) {
    samples.at(Raw(lane)) += sample_count;
    bytes.at(Raw(lane)) += byte_count;
    if (lane != Lane::kBackfill) return;
    backfill_samples.Add(static_cast<double>(sample_count), now);
    backfill_bytes.Add(static_cast<double>(byte_count), now);
  }

  std::string peer;
  std::string address;
  // By Lane.
  std::array<uint64_t, 2> samples{};
  std::array<uint64_t, 2> bytes{};
  // By DisconnectReason.
  std::array<uint64_t, kDisconnectReasonNames.size()> disconnects{};
  uint64_t lost_ranges = 0;
  std::optional<Time> last_loss;
  uint64_t conflicts = 0;
  uint64_t series_refusals = 0;
  RateMeter backfill_samples;
  RateMeter backfill_bytes;
  std::optional<Time> last_contact;
  Time expected_by;  // The epoch unless the peer is away by its schedule.
  std::optional<Millis> clock_skew;
  std::string fault;
};

// An empty figure is unknown.
struct ChannelStatus {
  std::string child;
  ChannelCounters counters;
  bool connected = false;
  bool compressed = false;
  bool paused = false;
  bool ephemeral = false;
  bool is_former_name = false;   // The sender collected it under an earlier name.
  bool has_duplicate = false;    // A second child of this name is being refused.
  bool lacks_deletions = false;  // The peer has not confirmed them all since this process began.
  bool announcing = false;       // As in Presence.
  // Reasons for which nothing flows, and nothing is wrong.
  bool other_shard = false;
  bool standby = false;
  bool retired = false;
  std::optional<GapReason> deferred_for;  // Why only priority series cross.
  std::optional<double> completion;
  size_t queue_size = 0;
  std::optional<double> buffer_used_ratio;
  std::optional<Time> complete_until;
  std::optional<double> time_left_seconds;
  // The receiver's.
  std::optional<double> pending_seconds;
  std::optional<size_t> active_series;
  std::optional<size_t> max_series;
  std::vector<std::string> copied_by;  // The siblings that have all that this store has.
  // The sender's.
  std::optional<double> downstream_lag_seconds;
  std::optional<double> oldest_unacked_seconds;
};

// An offer of a child that the sender's credential is not for.
struct DeniedOffer {
  std::string address;
  std::string reason;
};

// What this parent gets from one sibling. The counts are since this process began.
struct SiblingStatus {
  std::string name;
  std::string address;
  bool connected = false;
  bool lacks_deletions = false;
  size_t children = 0;  // That it holds, and this parent owns.
  size_t queue_size = 0;
  uint64_t samples = 0;
  uint64_t conflicts = 0;
  uint64_t bytes = 0;
};

struct LinkStatus {
  bool is_metered = false;
  std::optional<int64_t> budget_bytes;  // What may be spent now. Below 0 while in debt.
};

struct NodeStatus {
  // Null unless it is among `children`.
  const ChannelStatus* FindChild(std::string_view child) const;

  Instant taken;
  std::vector<ChannelStatus> children;  // Those that this node receives, in order of name.
  std::vector<ChannelStatus> parents;   // Those that it sends to, once for each child.
  std::vector<SiblingStatus> siblings;
  bool has_unheard_sibling = false;  // See RollCall.
  std::vector<DeniedOffer> denied;
  LinkStatus link;
};

// The highest completion of anything that is not complete.
inline constexpr double kAlmostComplete = 0.999999;

}  // namespace gapless::replication
