#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "common/maintenance/housekeeper.h"
#include "common/replication/node.h"
#include "tests/support/cluster/connection.h"
#include "tests/support/cluster/datum.h"
#include "tests/support/store/memory_disk.h"

namespace gapless {

struct WriteFault {
  int writes_before = 0;
  MemoryDisk::Outcome outcome = MemoryDisk::Outcome::kFailedAndLost;
  bool is_fatal = true;  // The process dies within the write.
};

// A service: the real store and node, with a disk, clocks and a network that the test controls.
class Machine final : private replication::Environment {
 public:
  Machine(Cluster& cluster, std::string name, std::string address,
          replication::ReplicationConfig initial);

  const std::string& name() const { return name_; }
  const std::string& address() const { return address_; }
  bool is_up() const { return node_ != nullptr; }
  store::Store& store() { return *store_; }
  replication::Node& node() { return *node_; }

  void Start();
  // Its peers get what it has sent, and hear of its end `silence` later.
  void Crash(Millis silence = {});
  // Events pile up meanwhile, as behind a slow disk.
  void Stall(Millis duration);
  // One tick of the real housekeeper, and a Purge.
  void KeepHouse();
  void Purge();
  // Only what a tick does about deletions, if there is anything to do.
  void Erase(bool cleans_files);
  // Only what a tick does about damage and failed writes.
  void Recover();
  // The cluster's time, or later while this machine is still busy with a step.
  Instant Now() override;

  // Runs `edit` on a child's source and commits it. NotFound if the store has no such child.
  absl::Status Transact(const std::function<absl::Status(store::WriteTxn&)>& edit);
  absl::Status Edit(std::string_view child,
                    const std::function<absl::Status(store::ChildStore&)>& edit);
  // The one that is open, for an edit that needs more than its child.
  store::WriteTxn& transaction() { return *transaction_; }
  // Collects samples under the machine's own name. Those after `live_after` travel as live rows.
  absl::StatusOr<WriteResult> Write(std::span<const Datum> data, Time live_after = {});
  absl::Status Seal(std::string_view child);
  // Sorted.
  std::vector<Datum> Read(std::string_view child);

  absl::Status SetMetering(store::Metering metering);
  absl::StatusOr<std::string> MakeBundle(const std::string& parent);
  // Returns the receipt.
  absl::StatusOr<std::string> TakeBundle(std::string_view bundle);
  absl::Status TakeReceipt(std::string_view receipt);

  // All four take effect at the next start.
  std::vector<Selector> priority;
  replication::ReplicationConfig config;
  store::CacheOptions cache;
  maintenance::HousekeepingOptions housekeeping;
  MemoryDisk disk;

  Time wall_clock;
  // What its streams have cost, with headers and handshakes, since it was added.
  uint64_t link_bytes = 0;
  Instant back_at;  // When it last asked to be dialled again.
  std::optional<WriteFault> write_fault;
  // The receiving streams that its steps have looked at.
  std::set<replication::StreamId> visited_streams;
  bool compressor_fails = false;
  // Each write takes this long, so time passes within a step.
  Millis sync_time{0};
  size_t events_per_step = std::numeric_limits<size_t>::max();

 private:
  friend class Cluster;
  friend class Endpoint;

  struct Arrival {
    Endpoint* endpoint = nullptr;
    Endpoint::Event event;
    Instant time;
  };

  void Arrive(Endpoint& endpoint, Endpoint::Event event);
  std::optional<Instant> next_step() const;
  void Step();
  replication::StreamEvent HandOver(Arrival arrival);
  MemoryDisk::Outcome NextWrite();
  void Rest();
  void Do(absl::FunctionRef<void()> work);

  Time WallClock() override { return wall_clock; }
  void Send(replication::StreamId stream, replication::Message message) override;
  void Close(replication::StreamId stream, const replication::Disconnect& why) override;
  size_t Waiting(replication::StreamId stream) override;
  uint64_t LinkBytes() override { return link_bytes - link_bytes_at_start_; }
  void Report(const replication::Notice& notice) override;
  void HandleDigest(replication::StreamId /*stream*/, replication::Message /*message*/) override {}
  absl::StatusOr<std::string> Compress(std::string_view bytes, std::string_view history) override;

  Cluster& cluster_;
  const std::string name_;
  const std::string address_;
  std::unique_ptr<store::Store> store_;
  store::WriteTxn* transaction_ = nullptr;
  std::unique_ptr<replication::Node> node_;
  std::unique_ptr<maintenance::Housekeeper> housekeeper_;
  std::deque<Arrival> inbox_;
  std::optional<Instant> wake_at_;
  uint64_t link_bytes_at_start_ = 0;
  Instant stalled_until_;
  Instant busy_until_;
  bool is_dying_ = false;  // Nothing that it does has any effect, until the call in hand returns.
};

}  // namespace gapless
