#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "common/seals/notary.h"
#include "common/verify/digest.h"
#include "common/verify/remote.h"
#include "tests/support/cluster/cluster.h"
#include "tests/support/parts.h"
#include "tests/support/store/rig.h"
#include "tests/support/store/spoil.h"

namespace gapless::seals {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

// A midnight.
inline constexpr Time kDayZero = std::chrono::sys_days(std::chrono::year(2026) / 3 / 1);

inline TimeRange Days(int first, int count = 1) {
  return TimeRange::Closed(kDayZero + days(first), kDayZero + days(first + count) - Millis(1));
}

// Answers for the stores that the test names, without a network.
class DirectPeers final : public verify::Peers {
 public:
  absl::StatusOr<std::unique_ptr<verify::Remote>> Connect(
      const std::string& /*child*/, std::function<bool()> /*is_cancelled*/) override {
    if (upstream == nullptr) return absl::UnavailableError("not connected");
    return std::make_unique<Direct>(*upstream, asked_spans);
  }
  std::vector<std::unique_ptr<verify::Remote>> ConnectSiblings(
      const std::string& /*child*/, std::function<bool()> /*is_cancelled*/) override {
    std::vector<std::unique_ptr<verify::Remote>> remotes;
    if (sibling != nullptr) remotes.push_back(std::make_unique<Direct>(*sibling, asked_spans));
    return remotes;
  }

  Machine* upstream = nullptr;
  Machine* sibling = nullptr;
  TimeRange asked_spans;  // Contains them.

 private:
  class Direct final : public verify::Remote {
   public:
    Direct(Machine& machine, TimeRange& asked) : machine_(machine), asked_(asked) {}

    absl::StatusOr<v1::DigestReply> Ask(v1::DigestRequest request) override {
      asked_ = asked_.Hull(replication::GetSpan(request.span()).value());
      return verify::Digest(machine_.store(), request, [] { return false; });
    }
    absl::Status AwaitRevision(Revision /*revision*/) override { return absl::OkStatus(); }
    uint64_t bytes_exchanged() const override { return 0; }

   private:
    Machine& machine_;
    TimeRange& asked_;
  };
};

// A child with a notary, and a parent. The metrics "a" and "b" have two series each.
class SealsTest : public testing::Test {
 protected:
  static constexpr uint64_t kSamplesPerDay = uint64_t{24} * 4;

  SealsTest() {
    edge_.wall_clock = hub_.wall_clock = kDayZero;
    hub_.config.offers_all_children = true;
    Start();
    hub_.Start();
  }

  void Start() {
    edge_.Start();
    notary_.emplace(edge_.store());
  }

  // A row each hour, on the half hour.
  static std::vector<Datum> Hourly(TimeRange range,
                                   const std::vector<std::string>& metrics = {"a", "b"}) {
    std::vector<Datum> data;
    for (Time time = range.first() + minutes(30); time <= range.before; time += hours(1)) {
      for (const std::string& metric : metrics) {
        for (const int number : {0, 1})
          data.push_back({metric, number, time, Mix(ToUnixMillis(time) + number)});
      }
    }
    return data;
  }

  void Write(const std::vector<Datum>& data) { ASSERT_OK(edge_.Write(data).status()); }

  // Writes those days, and seals them.
  void Collect(TimeRange range) {
    Write(Hourly(range));
    edge_.wall_clock = hub_.wall_clock = range.before + minutes(5);
    SealAll();
  }

  void SealAll() {
    ASSERT_OK(notary_->SealAll(edge_.wall_clock, [] { return true; }));
    Edit(edge_, [](store::ChildStore& /*child*/) {});  // It wakes the machine, as any commit would.
  }

  void Tick(Millis elapsed = seconds(1), const Retention& retention = {}) {
    edge_.wall_clock += elapsed;
    now_ += elapsed;
    ASSERT_OK(notary_->Tick(edge_.wall_clock, now_, retention, [] { return true; }));
  }

  void Replicate() {
    cluster_.Connect(&edge_, &hub_);
    cluster_.RunFor(minutes(1));
  }

  static std::vector<Seal> SealsOf(Machine& machine) {
    const store::ReadView view = machine.store().Read().value();
    const store::ChildStore* child = view.Find("edge");
    return child == nullptr ? std::vector<Seal>() : child->seals().Read(kAllTime).value();
  }

  static uint64_t SamplesOf(const Seal& seal) {
    uint64_t samples = 0;
    for (const auto& [group, counted] : seal.tally) samples += counted.samples;
    return samples;
  }

  static void Edit(Machine& machine, const std::function<void(store::ChildStore&)>& edit) {
    ASSERT_OK(machine.Edit("edge", [&](store::ChildStore& child) {
      edit(child);
      return absl::OkStatus();
    }));
  }

  static void Expire(Machine& machine, Time until) {
    Edit(machine, [&](store::ChildStore& child) {
      ASSERT_TRUE(child.Evict(store::Cutoff::At(until), GapReason::kExpired).value().is_done);
    });
  }

  static void Delete(Machine& machine, const std::string& metric, TimeRange range) {
    const Matcher name{.name = std::string(kNameLabel), .value = metric};
    Edit(machine, [&](store::ChildStore& child) {
      child.Decide({.deletions = {Deletion::Of(77, range, {{name}}).value()}});
    });
  }

  // Each changes the metric "a" in the row that is `hour` hours after the first.
  static void Spoil(Machine& machine, int hour, void (*edit)(std::vector<Point>&, int)) {
    Edit(machine, [&](store::ChildStore& child) {
      ASSERT_OK(SpoilBlock(child, "a", kAllTime.after,
                           [&](Columns& columns) { edit(columns[0].points, hour); }));
    });
  }
  static void FlipValue(std::vector<Point>& points, int row) { points.at(row).bits ^= 1; }
  static void MoveTime(std::vector<Point>& points, int row) { points.at(row).time += Millis(4); }
  static void DropSample(std::vector<Point>& points, int row) {
    points.erase(points.begin() + row);
  }

  Cluster cluster_;
  Machine& edge_ = cluster_.Add("edge");
  Machine& hub_ = cluster_.Add("hub");
  std::optional<Notary> notary_;
  DirectPeers peers_;
  Instant now_ = Instant() + days(1);
};

}  // namespace gapless::seals
