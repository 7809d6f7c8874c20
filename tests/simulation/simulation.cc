#include "tests/simulation/simulation.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/replication/receive/commands.h"
#include "common/replication/receive/duplicates.h"
#include "common/replication/upstream.h"
#include "tests/simulation/broken.h"

namespace gapless {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;

// For the time of faults, and again for each mending.
constexpr int kMaxSteps = 20'000;
constexpr int kMaxRounds = 40;

bool IsAtRest(const replication::ChannelStatus& status) {
  return status.connected && status.completion == 1 && status.queue_size == 0 &&
         status.buffer_used_ratio == 0;
}

bool HasStandbyOffer(Machine& machine) {
  return machine.is_up() &&
         std::ranges::any_of(machine.node().Status().parents, &replication::ChannelStatus::standby);
}

}  // namespace

Simulation::Simulation(uint64_t seed, bool keeps_transcript)
    : dice_(seed),
      interval_(dice_.OneOf<Millis>({Millis(1), Millis(10), minutes(20)})),
      has_wide_charts_(dice_.OneIn(8)),
      has_link_policies_(dice_.OneIn(3)),
      has_siblings_(dice_.OneIn(2)),
      has_shards_(has_siblings_ && dice_.OneIn(3)),
      wire_rules_(has_link_policies_) {
  cluster_.observers() = {&model_, &wire_rules_};
  if (keeps_transcript) transcript_.emplace(cluster_).shows_gaps = true;

  std::vector<std::string> names;
  for (int i = dice_.OneOf({1, 1, 1, 2, 3}); i > 0; --i) {
    const std::string& name = names.emplace_back(absl::StrCat("child", i));
    children_.push_back(&AddMachine(name, Tier::kChild));
    workloads_.try_emplace(name, dice_, interval_, has_wide_charts_ && i == 1);
  }
  AddParents(names);
}

replication::ReplicationConfig Simulation::RollConfig(bool is_parent) {
  const size_t message_bytes = has_wide_charts_ ? 5120 : 1024;
  return {
      .buffer_bytes = dice_.OneOf({4, 4, 5, 64}) * message_bytes,
      .compression = dice_.OneIn(3),
      .offers_all_children = is_parent,
      .backfill = !dice_.OneIn(20),
      .catch_up = dice_.OneOf({replication::CatchUp::kLiveFirst, replication::CatchUp::kInOrder,
                               replication::CatchUp::kNewestFirst}),
      .window = dice_.OneIn(10) ? dice_.Between(1, 20) * interval_ : Millis(0),
      .step = dice_.OneOf({2, 5, 16, 1000}) * interval_ - Millis(dice_.Between(0, 1)),
      .retention = std::chrono::days(1),
      .max_series_per_child = is_parent && dice_.OneIn(6) ? dice_.OneOf<size_t>({1, 3, 40}) : 0,
      .backfill_bytes_per_second = dice_.OneOf<size_t>({0, 0, 0, 500}),
      .backfill_bytes_in_flight = dice_.OneOf<size_t>({0, 1, 1 << 20}),
      .max_message_bytes = message_bytes,
      .max_batch_bytes = dice_.OneOf<size_t>({2, 60, 384}),
      .max_live_samples_per_batch = dice_.OneOf<size_t>({1, 5, message_bytes / 40}),
      .chore_parts = dice_.OneOf<size_t>({1, 1000}),
      .max_requests_in_flight = dice_.OneOf<size_t>({1, 3, 16, 1000}),
      .max_resent_samples = dice_.OneOf<size_t>({4, 12, 4096}),
      .comparison_pause = dice_.OneOf<Millis>({Millis(5), seconds(1), seconds(10)}),
  };
}

// At the slowest, a message takes many seconds.
LinkQuality Simulation::RollLink() {
  return {Millis(dice_.OneOf({1, 1, 3, 40, 1000})),
          dice_.OneOf<size_t>({0, 0, 0, 100, 1000, 20'000})};
}

Machine& Simulation::AddMachine(std::string name, Tier tier) {
  const bool is_parent = tier != Tier::kChild;
  Machine& machine = cluster_.Add(std::move(name), RollConfig(is_parent));
  machine.config.has_siblings = has_siblings_ && tier == Tier::kParent;
  machine.events_per_step = dice_.OneOf({1, 2, 100, 100});
  machine.housekeeping = RollLimits();
  // Only the parts that stay in memory count against --max-series.
  machine.cache = {.bytes = dice_.OneOf<size_t>({0, 2000, 1 << 20, 1 << 20}),
                   .keeps_alive = machine.config.max_series_per_child != 0};
  if (!is_parent) RollLinkPolicy(machine);
  machine.Start();
  return machine;
}

void Simulation::AddRoute(Machine& sender, Machine& receiver, std::vector<std::string> children) {
  model_.AddRoute(sender, receiver);
  routes_.push_back({&sender, &receiver, std::move(children),
                     dice_.OneOf({replication::Role::kSender, replication::Role::kReceiver})});
}

void Simulation::Dial(Route& route, LinkQuality quality) {
  const FakeConnection* old = route.connection;
  if (old != nullptr &&
      (route.dialler == replication::Role::kSender ? old->sender : old->receiver).is_open()) {
    return;
  }
  if (!route.sender->is_up() || !route.receiver->is_up()) return;
  route.connection =
      &cluster_.Connect(route.sender, route.receiver, quality, route.dialler, route.is_sibling);
}

absl::Status Simulation::RunFor(Millis duration) {
  const Instant deadline = cluster_.now() + duration;
  do {
    GAPLESS_RETURN_IF_ERROR(model_.verdict());
    GAPLESS_RETURN_IF_ERROR(wire_rules_.verdict());
    GAPLESS_RETURN_IF_ERROR(housekeeping_verdict_);
    if (++steps_ > kMaxSteps) return absl::InternalError("the cluster does not come to rest");
  } while (cluster_.Step(deadline));
  return absl::OkStatus();
}

absl::Status Simulation::Run() {
  const std::vector<Action> actions = RollActions();
  int total_weight = 0;
  for (const Action& action : actions) total_weight += action.weight;
  for (int left = dice_.Between(10, 90); left > 0; --left) {
    auto action = actions.begin();
    for (int roll = dice_.Between(1, total_weight); roll > action->weight; ++action) {
      roll -= action->weight;
    }
    (this->*action->run)();
    GAPLESS_RETURN_IF_ERROR(RunFor(Millis(dice_.OneOf({0, 0, 1, 2, 5, 20, 100, 2000}))));
  }
  GAPLESS_RETURN_IF_ERROR(Mend(/*resyncs_all=*/false));
  return dice_.OneIn(4) ? Mend(/*resyncs_all=*/true) : absl::OkStatus();
}

absl::Status Simulation::Mend(bool resyncs_all) {
  steps_ = 0;
  is_mending_ = true;
  for (Machine& machine : cluster_.machines()) {
    if (IsClosed(machine.name())) continue;
    Remark(machine, "is mended");
    machine.write_fault.reset();
    machine.sync_time = std::min(machine.sync_time, Millis(50));
    if (std::exchange(machine.config.max_series_per_child, 0) != 0) machine.Crash();
    const replication::LinkOptions link = machine.config.link;
    machine.config.link = {.metered = link.metered};
    if (link.send_interval != Millis(0)) machine.Crash();
    if (!machine.is_up()) machine.Start();
    machine.Recover();
  }
  for (Machine* child : children_) {
    // Resync is for what has been announced, so nothing may be on its way.
    if (!resyncs_all) Write(*child, workloads_.at(child->name()).History(), Time());
  }
  for (const Route& route : routes_) {
    for (const std::string& child : route.children) {
      Command({*route.receiver, child}, "resumes", [&](store::ChildStore& child_store) {
        if (replication::UpstreamOf(child_store).paused) replication::SetPaused(child_store, false);
        if (replication::UpstreamOf(child_store).forgotten) replication::Readmit(child_store, {});
        // A backup that is restored after a wipe comes back as a duplicate.
        replication::ForgetDuplicates(child_store);
        // As a longer --retention would.
        if (resyncs_all) route.receiver->transaction().SetRetentionTime(Time());
      });
      if (resyncs_all) ResyncRange({*route.receiver, child}, kAllTime);
    }
    if (!resyncs_all) continue;
    model_.RecordOf(*route.receiver).has_skipped = false;
    model_.RecordOf(*route.receiver).evicted_until = Time();
  }
  GAPLESS_RETURN_IF_ERROR(Converge());
  for (const Route* route : RoutesInUse()) {
    for (const std::string& child : route->children) {
      if ((IsClosed(child) && !route->is_sibling) || !route->receiver->config.shard.Owns(child))
        continue;
      GAPLESS_RETURN_IF_ERROR(CheckAtRest(*route, child));
    }
  }
  return absl::OkStatus();
}

absl::Status Simulation::Converge() {
  for (int round = 0, silent_rounds = 0; round < kMaxRounds; ++round) {
    const uint64_t messages = wire_rules_.messages();
    for (Machine& machine : cluster_.machines()) {
      machine.Recover();
      machine.Erase(/*cleans_files=*/true);
      // It fails while a store cannot write.
      if (has_link_policies_) machine.SetMetering(store::Metering::kFree).IgnoreError();
    }
    for (Route* route : RoutesInUse()) Dial(*route, RollLink());
    GAPLESS_RETURN_IF_ERROR(RunFor(minutes(1)));
    // A goodbye that a slow disk has held up may only now have ended a stream.
    for (Route* route : RoutesInUse()) Dial(*route, RollLink());
    // After a pass of announcements over a slow link, the next one may be minutes away.
    silent_rounds = round > 0 && wire_rules_.messages() == messages ? silent_rounds + 1 : 0;
    if (silent_rounds > 0 && !cluster_.Step(cluster_.now() + std::chrono::days(1))) {
      return absl::OkStatus();
    }
    // An offer that stands by is reviewed every second, for ever.
    if (silent_rounds == 10 && std::ranges::any_of(cluster_.machines(), HasStandbyOffer)) {
      return absl::OkStatus();
    }
  }
  return absl::InternalError("the cluster does not fall silent");
}

absl::Status Simulation::CheckAtRest(const Route& route, const std::string& child) {
  if (route.sender->store().Read().value().Find(child) != nullptr &&
      route.receiver->store().Read().value().Find(child) != nullptr) {
    GAPLESS_RETURN_IF_ERROR(model_.CheckDeletions(*route.sender, *route.receiver, child));
  }
  if (route.is_sibling) return model_.CheckSibling(*route.sender, *route.receiver, child);
  const replication::NodeStatus receiver = route.receiver->node().Status();
  if (std::ranges::none_of(receiver.children, [&](const replication::ChannelStatus& status) {
        return status.child == child && IsAtRest(status);
      })) {
    return Broken(*route.receiver, "has not finished receiving ", child);
  }
  const replication::NodeStatus sender = route.sender->node().Status();
  if (std::ranges::none_of(sender.parents, [&](const replication::ChannelStatus& status) {
        return status.child == child && status.counters.peer.starts_with(route.receiver->name()) &&
               IsAtRest(status);
      })) {
    return Broken(*route.sender, "has not finished sending ", child);
  }
  route.receiver->disk.reads_fail = false;
  absl::Status status = model_.CheckCopy(*route.sender, *route.receiver, child);
  route.receiver->disk.reads_fail = true;
  return status;
}

}  // namespace gapless
