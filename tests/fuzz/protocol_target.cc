#include <deque>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/query/export.h"
#include "tests/fuzz/targets.h"
#include "tests/support/cluster/cluster.h"

namespace gapless {
namespace {

// A hostile pair can keep each other busy, though only for as long as they are connected.
constexpr int kMaxSteps = 400;

// Sits between a real sender and a real receiver, and changes their messages as the input says. So
// each input reaches deep into an exchange, which random messages would not.
class Meddler final : public Observer {
 public:
  Meddler(Cluster& cluster, Machine& sender, Machine& receiver, std::string_view input)
      : near_sender_(Connect(cluster, &sender, nullptr, receiver).receiver),
        near_receiver_(Connect(cluster, nullptr, &receiver, receiver).sender),
        input_(input) {}

  void OnSend(const Endpoint& from, const Packet& packet) override {
    if (from.machine() != nullptr)
      caught_.emplace_back(from.role(), packet.plain.SerializeAsString());
  }

  void PassOn() {
    for (; !caught_.empty(); caught_.pop_front()) {
      auto& [from, bytes] = caught_.front();
      const int copies = Change(bytes);
      replication::Message message;
      if (!message.ParseFromString(bytes)) continue;
      for (int i = 0; i < copies; ++i)
        (from == replication::Role::kSender ? near_receiver_ : near_sender_).Send(message);
    }
  }

 private:
  static FakeConnection& Connect(Cluster& cluster, Machine* sender, Machine* receiver,
                                 const Machine& caller) {
    return cluster.Connect(sender, receiver, {}, replication::Role::kReceiver,
                           caller.config.has_siblings);
  }

  // Returns how often to deliver the message.
  int Change(std::string& bytes) {
    while (true) {
      switch (input_.Byte() % 8) {
        case 1:
          return 0;
        case 2:
          return 2;
        case 3:
          bytes += input_.Piece();  // Protobuf merges it in.
          break;
        case 4:
        case 5: {
          const size_t high = input_.Byte();
          const size_t place = high << 8 | input_.Byte();
          if (!bytes.empty()) bytes[place % bytes.size()] = static_cast<char>(input_.Byte());
          break;
        }
        default:
          return 1;
      }
    }
  }

  Endpoint& near_sender_;
  Endpoint& near_receiver_;
  FuzzInput input_;
  std::deque<std::pair<replication::Role, std::string>> caught_;
};

// As text, since a changed message may have given a series any labels.
std::string ExportOf(Machine& machine) {
  std::string text;
  const auto append = [&](std::string_view piece) {
    text += piece;
    return absl::OkStatus();
  };
  GAPLESS_CHECK(query::Export(machine.store(), {}, append).ok());
  return text;
}

void WriteRow(Machine& child, int64_t second) {
  const Time time = FromUnixMillis(1'700'000'000'000 + second * 1000);
  const std::vector<Datum> row{{"a", 0, time, 1}, {"a", 1, time, ToBits(0.5)}, {"b", 0, time, 3}};
  GAPLESS_CHECK(child.Write(row).ok());
}

// The child writes more rows meanwhile. Afterwards no store has failed, and each can be read again.
void Meddle(Cluster& cluster, Machine& child, Machine& sender, Machine& receiver,
            std::string_view input) {
  Meddler meddler(cluster, sender, receiver, input);
  cluster.observers().push_back(&meddler);
  int steps = 0;
  for (const int64_t second : {9001, 5, 9002}) {
    while (++steps < kMaxSteps && cluster.Step(cluster.now() + Millis(100))) meddler.PassOn();
    WriteRow(child, second);
  }
  while (++steps < kMaxSteps && cluster.Step(cluster.now() + Millis(100))) meddler.PassOn();
  cluster.observers().clear();

  for (Machine& machine : cluster.machines()) {
    machine.Erase(/*cleans_files=*/false);
    GAPLESS_CHECK(machine.store().stats().failures == 0);
    machine.node().Status();
    const std::string before = ExportOf(machine);
    machine.Crash();
    machine.Start();
    GAPLESS_CHECK(ExportOf(machine) == before);
  }
}

Machine& AddChild(Cluster& cluster) {
  Machine& child = cluster.Add("edge", {.compression = false});
  child.Start();
  for (const int64_t second : {1, 2, 9000}) WriteRow(child, second);
  GAPLESS_CHECK(child.Seal("edge").ok());
  return child;
}

}  // namespace

// Whatever a peer says, the child's samples stay, unless it passes on a deletion.
void FuzzProtocol(std::string_view input) {
  FuzzInput choices(input);
  const bool is_in_order = choices.Byte() % 2 == 1;
  Cluster cluster;
  Machine& child = AddChild(cluster);
  Machine& parent =
      cluster.Add("hub", {.catch_up = is_in_order ? replication::CatchUp::kInOrder
                                                  : replication::CatchUp::kLiveFirst});
  parent.Start();
  Meddle(cluster, child, child, parent, choices.rest());
  const bool has_deletions =
      !child.store().Read().value().Find("edge")->state().decisions.deletions.empty();
  GAPLESS_CHECK(has_deletions || child.Read("edge").size() == 18);
}

// The asking sibling has some of the samples, and the lender has all, and a deletion.
void FuzzSiblings(std::string_view input) {
  Cluster cluster;
  Machine& child = AddChild(cluster);
  const replication::ReplicationConfig config{.compression = false,
                                              .offers_all_children = true,
                                              .has_siblings = true,
                                              .max_resent_samples = 1,
                                              .comparison_pause = Millis(1)};
  Machine& lender = cluster.Add("hub-0", config);
  Machine& asker = cluster.Add("hub-1", config);
  for (Machine* parent : {&lender, &asker}) {
    parent->Start();
    cluster.Connect(&child, parent);
  }
  cluster.RunFor(std::chrono::seconds(5));
  asker.Crash();
  WriteRow(child, 3);
  const Deletion deletion =
      Deletion::Of(1, {Time(), FromUnixMillis(1'700'000'001'000)}, {{{"n", {}, "1"}}}).value();
  GAPLESS_CHECK(lender
                    .Edit("edge",
                          [&](store::ChildStore& copy) {
                            copy.Decide({{deletion}});
                            return absl::OkStatus();
                          })
                    .ok());
  asker.Start();
  Meddle(cluster, child, lender, asker, input);
}

}  // namespace gapless
