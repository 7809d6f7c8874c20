#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "common/model/retention.h"
#include "common/replication/config.h"
#include "parent-svc/forward/lane_context.h"
#include "parent-svc/forward/sharing/books.h"

namespace gapless::forward {

// The books of a running forwarder.
class StoreBooks final : public Books {
 public:
  // `own` is the forwarder's store, and `config` the parent's.
  StoreBooks(store::Store& parent, store::Store& own, ReceiverLedger& ledger,
             ReceiverMetadata& metadata, const replication::ReplicationConfig& config,
             std::function<Millis()> longest_retention)
      : parent_(parent),
        own_(own),
        ledger_(ledger),
        metadata_(metadata),
        shard_(config.shard),
        mends_(config.backfill),
        longest_retention_(std::move(longest_retention)) {}

  absl::StatusOr<Survey> TakeSurvey() override;
  absl::StatusOr<std::vector<Fingerprint>> Measure(const std::string& child,
                                                   std::span<const TimeRange> ranges) override;
  absl::StatusOr<Spans> Wanted(const std::string& child) override;
  absl::Status Enqueue(const std::string& child, const Spans& spans, Urgency urgency) override;

  std::map<std::string, Page> ReadPages() override;
  void WritePage(const std::string& child, const Page& page) override;
  Spans Queued(const std::string& child) override;
  Spans Movable(const std::string& child) override;
  void Dequeue(const std::string& child, const Spans& spans) override;
  void SetPaused(const std::string& child, bool is_paused) override {
    ledger_.SetPaused(child, is_paused);
  }

  // Ends a measurement that is under way, and any later one. From any thread.
  void Cancel() { is_cancelled_ = true; }

 private:
  // A child in the parent's store at one moment.
  struct Glimpse {
    RunId run{};
    Revision revision{};
    Progress progress;
  };

  static bool HasHeardOf(const store::ChildStore* own, const Glimpse& glimpse);
  Spans QueuedIf(const std::string& child, bool (*is_chosen)(const Span&)) const;

  store::Store& parent_;
  store::Store& own_;
  ReceiverLedger& ledger_;
  ReceiverMetadata& metadata_;
  const replication::Shard shard_;
  const bool mends_;
  const std::function<Millis()> longest_retention_;
  std::atomic<bool> is_cancelled_ = false;

  // The auditor's.
  std::map<std::string, Glimpse, std::less<>> glimpses_;
  std::pair<std::string, Time> evicted_when_measured_;
};

// For a forwarder that shares nothing any more: queues all that it had left to siblings.
absl::Status QueueUnconfirmed(Books& books);

}  // namespace gapless::forward
