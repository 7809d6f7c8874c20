#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/replication/bundle/framing.h"
#include "common/replication/receive/admission.h"
#include "common/replication/receive/replica.h"

namespace gapless::replication {

// What a node lends to the import of one record.
struct BundleContext {
  store::WriteTxn& transaction;
  const ReplicationConfig& config;
  Environment& environment;
  ReplicaSink& sink;
  CountersByChild& counters;
  std::function<bool(std::string_view child)> is_connected;
};

// Takes the records of one bundle into a parent's store, as a stream would take its batches. A
// stream may supply the same child meanwhile, and the bundle may be older than what has come since.
// Give each record to Node::Import.
class BundleImporter {
 public:
  // `only_child` is the one child that the caller may supply, or empty for any.
  BundleImporter(std::string address, std::string only_child)
      : address_(std::move(address)), only_child_(std::move(only_child)) {}

  // Stages and commits a record. The records before an error stay, and are sound.
  absl::Status Take(const v1::BundleRecord& record, const BundleContext& context);

  const std::string& child() const { return peer_.name; }
  size_t samples() const { return samples_; }
  // Empty until the bundle has ended.
  const std::string& receipt() const { return receipt_; }

 private:
  absl::Status Begin(const v1::BundleHeader& header, const BundleContext& context);
  absl::StatusOr<v1::Resume> Compare(const store::ChildStore& child, bool is_connected);
  absl::Status DropReplacedParts(v1::Batch& batch) const;
  absl::Status Apply(v1::Batch& batch, const BundleContext& context);
  absl::Status End(const BundleContext& context);

  const std::string address_;
  const std::string only_child_;
  Peer peer_;
  Revision base_{};
  Revision revision_{};
  Time held_after_;
  Millis send_interval_{0};
  ChannelCounters* counters_ = nullptr;
  // The replica points into the store, which is sound only while these are quiet.
  std::shared_ptr<store::EventQueue> events_;
  std::optional<Replica> replica_;
  uint32_t binding_epoch_ = 0;
  size_t samples_ = 0;
  std::string receipt_;
};

}  // namespace gapless::replication
