#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "parent-svc/forward/sharing/share.h"

// Parents that share one child and one receiver, with sets of samples for stores.
namespace gapless::forward {

using Row = std::pair<Time, int>;  // A time and a series.
using RowSet = std::set<Row>;

class ModelParent final : public Books {
 public:
  ModelParent(StoreId id, std::map<Row, int>& receiver, const Instant& now)
      : id_(id), receiver_(receiver), now_(now) {}

  StoreId id() const { return id_; }
  Share* share() const { return share_.get(); }  // Null while it is down.
  const RowSet& held() const { return held_; }
  bool is_active() const;
  bool is_idle() const { return wanted_.empty() && queue_.empty() && page_.unconfirmed.empty(); }
  // The receiver has the row, or this parent's disk says that it may not.
  bool AccountsFor(Row row) const;

  void Start();
  void Crash();
  void Wipe(StoreId id);
  // Backfill, or a live row.
  void Store(Row row, bool is_live);
  // One step of the protocol, and one turn at the queue.
  void Forward();
  void SendQueued(size_t limit);

  bool reaches_receiver = true;
  bool is_owner = true;
  Time expired_until;
  std::vector<StoreId> copied;
  // Called in the midst of the auditor's slow calls.
  std::function<void()> meanwhile = [] {};

 private:
  absl::StatusOr<Survey> TakeSurvey() override;
  absl::StatusOr<std::vector<Fingerprint>> Measure(const std::string& child,
                                                   std::span<const TimeRange> ranges) override;
  absl::StatusOr<Spans> Wanted(const std::string& child) override;
  absl::Status Enqueue(const std::string& child, const Spans& spans, Urgency urgency) override;
  std::map<std::string, Page> ReadPages() override;
  void WritePage(const std::string& /*child*/, const Page& page) override { page_ = page; }
  Spans Queued(const std::string& child) override;
  Spans Movable(const std::string& child) override;
  void Dequeue(const std::string& child, const Spans& spans) override;
  void SetPaused(const std::string& /*child*/, bool is_paused) override { is_paused_ = is_paused; }

  StoreId id_;
  std::map<Row, int>& receiver_;
  const Instant& now_;
  std::unique_ptr<Share> share_;
  RowSet live_;  // Those of `wanted_` that are on their way as live rows.
  bool is_paused_ = false;
  uint64_t heard_ = 0;

  RowSet held_;
  RowSet wanted_;
  std::map<Row, bool> queue_;  // With whether it is pinned.
  Page page_;
};

class ShareRig {
 public:
  static constexpr Millis kStep{100};

  explicit ShareRig(size_t count);

  Instant now() const { return now_; }
  Time wall_clock() const;
  void Step();
  void Pass(Millis time);
  // The live rows of three series, to each parent that is up and an owner.
  void Collect();
  // `to` gets all that `from` holds.
  static void Mend(ModelParent& to, const ModelParent& from);
  ModelParent& Active();
  ModelParent& Standby();
  int repeats() const;

  std::vector<std::unique_ptr<ModelParent>> parents;
  std::map<Row, int> receiver;  // How often it has taken each.
  // Whether a note from the first to the second gets there.
  std::function<bool(size_t, size_t)> passes = [](size_t, size_t) { return true; };

 private:
  Instant now_ = Instant() + std::chrono::hours(1);
};

}  // namespace gapless::forward
