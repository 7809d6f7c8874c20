#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "common/replication/referrals.h"
#include "common/replication/session.h"
#include "common/store/store.h"

namespace gapless::replication {

// On each sibling's stream.
inline constexpr size_t kMaxErrandsInFlight = 8;

// The answering half of a stream between siblings. It says which children the store holds, and
// answers each errand with one delivery, from the store alone.
class Lender {
 public:
  Lender(Session& session, const ReplicationConfig& config, const ReferralDesk& referrals)
      : session_(session), config_(config), referrals_(referrals) {}

  // An error says which rule the peer has broken.
  absl::Status Handle(Message& message);

  // Call it after the commit. `changed` has each child that is new or may have changed, and with
  // `is_all`, every child.
  absl::Status Pump(const store::ReadView& view, std::span<const store::ChildStore* const> changed,
                    bool is_all);

  // Whether the sibling has compared its copy with all that this store has of `child`.
  bool HasCaughtUp(const store::ChildStore& child) const;

 private:
  struct Loan {
    // The sibling has been told of a change since it last began to compare.
    bool has_news = false;
    Revision listed{};          // The store's, when it began.
    Revision reached{};         // As it has reported.
    bool has_declined = false;  // Likewise.
    Time held_until;            // As it was told.
  };

  bool Lends(const store::ChildStore& child) const;
  void TellHoldings(const store::ReadView& view, std::span<const store::ChildStore* const> changed,
                    bool is_all);
  absl::Status Deliver(const store::ChildStore& child, const v1::Errand& errand,
                       v1::Delivery& delivery);

  Session& session_;
  const ReplicationConfig& config_;
  const ReferralDesk& referrals_;
  std::deque<v1::Errand> errands_;
  std::map<std::string, Loan, std::less<>> loans_;
  bool has_told_all_ = false;
};

}  // namespace gapless::replication
