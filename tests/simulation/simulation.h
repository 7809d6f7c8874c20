#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/dice.h"
#include "tests/simulation/model.h"
#include "tests/simulation/wire_rules.h"
#include "tests/simulation/workload.h"
#include "tests/support/cluster/transcript.h"

namespace gapless {

// One random cluster with one random history, both of which follow from the seed.
class Simulation {
 public:
  Simulation(uint64_t seed, bool keeps_transcript);

  // Writes and breaks things, then mends them and demands equal copies and silence.
  absl::Status Run();
  std::string transcript() const { return transcript_ ? transcript_->text() : ""; }

 private:
  struct Route {
    Machine* sender = nullptr;
    Machine* receiver = nullptr;
    std::vector<std::string> children;
    replication::Role dialler{};
    FakeConnection* connection = nullptr;
    // All that were ever made. Any may arrive, at any time and any number of times.
    std::vector<std::string> bundles;
    std::vector<std::string> receipts;
    bool is_sibling = false;
    bool is_in_use = true;
  };
  enum class Tier : uint8_t { kChild, kParent, kAbove };
  struct Backup {
    MemoryDisk disk;
    Model::Accounts accounts;
  };
  struct Action {
    int weight = 0;
    void (Simulation::*run)() = nullptr;
  };
  // A machine, and a child that it holds.
  struct Copy {
    Machine& machine;
    const std::string& child;
  };

  // simulation.cc
  replication::ReplicationConfig RollConfig(bool is_parent);
  LinkQuality RollLink();
  Machine& AddMachine(std::string name, Tier tier);
  void AddRoute(Machine& sender, Machine& receiver, std::vector<std::string> children);
  void Dial(Route& route, LinkQuality quality);
  absl::Status RunFor(Millis duration);
  absl::Status Mend(bool resyncs_all);
  absl::Status Converge();
  absl::Status CheckAtRest(const Route& route, const std::string& child);

  // actions.cc
  std::vector<Action> RollActions();
  void Remark(const Machine& machine, std::string_view what);
  Copy SomeReplica();
  Copy SomeCopy();
  TimeRange SomeRange(const std::string& child);
  void Write(Machine& child, std::vector<Datum> data, Time live_after);
  void Edit(Copy copy, std::string_view what,
            const std::function<absl::Status(store::ChildStore&)>& edit);
  void Command(Copy copy, std::string_view what,
               const std::function<void(store::ChildStore&)>& command);
  void ResyncRange(Copy copy, TimeRange range);

  void Collect();
  void CollectBurst();
  void CollectLate();
  void Import();
  void ChangeCharts();
  void StepClock();
  void SealSome();
  void EvictSome();
  void Revive();
  void Cut(const Route& route);
  void CutLink();
  void Stall();
  void SlowDisk();
  void BreakCompressor();
  void Crash();
  void FailWrite();
  void TakeBackup();
  void RestoreBackup();
  void Wipe();
  void DamageBlocks();
  void DamageState();
  void SpoilBlocks();
  void Replace(Machine& machine, const Backup& backup);
  void PauseOrResume();
  void SkipSome();
  void ResyncSome();
  void DeleteSome();
  void EraseSome();
  void ForgetChild();

  // fleet.cc
  void AddParents(const std::vector<std::string>& names);
  std::vector<Route*> RoutesInUse();
  bool IsClosed(const std::string& child) const { return closed_sites_.contains(child); }
  void Reshard();
  void ChangeRoute();
  void CloseSite();

  // links.cc
  void RollLinkPolicy(Machine& child);
  Route& SomeRouteOfAChild();
  void SwitchMetering();
  void MakeBundle();
  void CarryBundle();
  void CarryReceipt();

  // housekeeping.cc
  maintenance::HousekeepingOptions RollLimits();
  void Housekeep(Machine& machine, bool purges);
  void KeepHouse() { Housekeep(dice_.Pick(cluster_.machines()), /*purges=*/false); }
  void PurgeSome() { Housekeep(dice_.Pick(cluster_.machines()), /*purges=*/true); }

  Dice dice_;
  const Millis interval_;
  const bool has_wide_charts_;
  const bool has_link_policies_;
  const bool has_siblings_;
  const bool has_shards_;
  Model model_;
  WireRules wire_rules_;
  Cluster cluster_;
  std::optional<Transcript> transcript_;
  std::vector<Machine*> children_;
  std::map<std::string, Workload> workloads_;
  std::vector<Machine*> parents_;
  Machine* rerouted_ = nullptr;  // It has several ways to the children.
  std::vector<Route> routes_;
  std::vector<Route> sibling_routes_;
  std::set<std::string> closed_sites_;
  std::map<std::string, std::vector<Backup>> backups_;
  int steps_ = 0;
  bool is_mending_ = false;
  absl::Status housekeeping_verdict_;
};

}  // namespace gapless
