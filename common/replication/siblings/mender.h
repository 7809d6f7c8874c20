#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/replication/receive/replica_sink.h"
#include "common/replication/session.h"
#include "common/replication/siblings/borrower.h"
#include "common/replication/status.h"
#include "common/store/store.h"

namespace gapless::replication {

// The asking half of all of a parent's streams to its siblings. It has a Borrower for each child
// that this parent owns and each sibling that holds it, and releases a part to upstream once none
// of them is busy with it.
class Mender {
 public:
  // All must outlive it.
  Mender(const ReplicationConfig& config, Clocks& clocks, const ReplicaSink& sink,
         ReferralDesk& referrals)
      : config_(config), clocks_(clocks), sink_(sink), referrals_(referrals) {}

  // `session` has had its hello. It must be removed before it is destroyed.
  void Add(Session& session);
  void Remove(const Session& session);
  bool Has(const Session& session) const { return links_.contains(session.id()); }
  // The names, by address, of the connected siblings that have listed all that they hold.
  std::map<std::string, std::string> Inventoried() const;
  // Those whose sibling holds `child`.
  std::vector<StreamId> StreamsOf(std::string_view child) const;

  // Stages what a message from a sibling brings.
  ApplyResult Handle(const Session& session, Message& message, size_t bytes,
                     store::WriteTxn& transaction);

  // Takes in what has happened to a child, or its subscription. Call it before the commit.
  void Review(const std::string& name, store::WriteTxn& transaction);
  void ReviewAll(store::WriteTxn& transaction);

  // Sends the errands that are due, after the commit. Each stream that is busy has `allowance`.
  // Returns when to call it again, if nothing happens first.
  std::optional<Instant> Pump(store::WriteTxn& transaction, const v1::Allowance& allowance);
  size_t CountBusy() const;

  // Whether it has edited a child since the last call.
  bool TakeNews() { return std::exchange(has_news_, false); }

  void Describe(NodeStatus& status) const;

 private:
  struct Link {
    Session* session = nullptr;
    std::set<std::string, std::less<>> holdings;
    bool knows_all = false;
    // Those in flight, each with its child.
    std::deque<std::pair<std::string, std::weak_ptr<Borrower>>> errands;
    std::set<std::string, std::less<>> due;
    std::string last_served;
    Instant paced_until;
    uint64_t bytes_per_second = 0;
    size_t compared_series = 0;  // Summed over its borrowers.
  };
  struct Copy {
    std::shared_ptr<store::EventQueue> events;
    std::weak_ptr<Referrals> referrals;
    std::map<StreamId, std::shared_ptr<Borrower>> borrowers;
    Revision needed{};
    Instant referred;
    store::PartSet unreviewed;  // Held, and perhaps by no borrower.
    bool has_refused = false;
  };

  ApplyResult TakeInventory(Link& link, const v1::Inventory& inventory,
                            store::WriteTxn& transaction);
  void AwaitUncompared(const Link& link, const v1::Holding& holding, store::WriteTxn& transaction);
  ApplyResult TakeDelivery(Link& link, v1::Delivery& delivery, size_t bytes,
                           store::WriteTxn& transaction);
  bool MayMend(const std::string& child, const store::ReadView& view) const;
  void ReviewBorrowers(store::ChildStore& child, Copy& copy, bool may_mend);
  void DropBorrower(const std::string& child, Copy& copy, StreamId stream);
  void AskAboutGaps(store::ChildStore& child, Copy& copy, std::optional<StreamId> only);
  void NoteNews(Link& link, const std::string& child, Copy& copy);
  std::optional<Instant> Release(Copy& copy);
  Instant PatientUntil(const Referrals& referrals) const;
  static std::shared_ptr<Borrower> BorrowerToServe(const Copy& copy, StreamId stream);
  BorrowerContext ContextOf(store::ChildStore& child, const Copy& copy) const;
  absl::StatusOr<std::optional<Instant>> Pump(Link& link, store::WriteTxn& transaction,
                                              const v1::Allowance& allowance);

  const ReplicationConfig& config_;
  Clocks& clocks_;
  const ReplicaSink& sink_;
  ReferralDesk& referrals_;
  const Instant started_ = clocks_.Now();
  std::map<StreamId, Link> links_;
  std::map<std::string, Copy, std::less<>> copies_;
  std::set<std::string, std::less<>> releasing_;
  std::map<std::string, SiblingStatus> counters_;  // By name.
  bool has_news_ = false;
};

}  // namespace gapless::replication
