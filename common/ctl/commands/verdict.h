#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {

// The worst first.
enum class LinkState : uint8_t {
  kFault,
  kDisconnected,
  kPaused,
  kPriorityOnly,
  kAwayAsPlanned,
  kCatchingUp,
  kUpToDate,
  // The rest are not this link's to bring up to date.
  kStandby,
  kOtherShard,
  kRetired,
  kEnded,
};

// Of a link to a child, or else to a parent.
LinkState StateOf(const v1::ReplicationStatus& link, bool is_child);
std::string_view NameOf(LinkState state);

// All that `status` asks a service.
struct Findings {
  std::string child;  // The one that was asked about, or empty for all.
  v1::GetStatusResponse status;
  // The first of each.
  std::vector<v1::Gap> pending;
  std::vector<v1::Gap> given_up;  // Lost or skipped.
  std::vector<v1::ForwardGap> forward_gaps;
};

// Whether a service has all that its children collected, and has passed all of it on.
struct Verdict {
  enum Kind : uint8_t {
    kUnknown,
    kBehind,
    kHasHoles,  // Nothing more is to come, so waiting does not help.
    kWhole,
  };

  // Such as "Behind: edge is catching up."
  std::string ToText() const;

  Kind kind = kWhole;
  std::vector<std::string> reasons;
  // It does not hear what its parents skip.
  bool is_of_child = false;
  bool stands_by = false;  // It leaves the forwarding of some children to a sibling.
};

Verdict Judge(const Findings& findings);

// The addresses that have not answered, and for which no child or parent is listed.
std::vector<const v1::Target*> SilentTargets(const v1::GetStatusResponse& status);

}  // namespace gapless::ctl
