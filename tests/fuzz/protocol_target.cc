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

// Sits between a real child and a real parent, and changes their messages as the input says. So
// each input reaches deep into an exchange, which random messages would not.
class Meddler final : public Observer {
 public:
  Meddler(Cluster& cluster, Machine& child, Machine& parent, std::string_view input)
      : near_child_(cluster.Connect(&child, nullptr).receiver),
        near_parent_(cluster.Connect(nullptr, &parent).sender),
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
        (from == replication::Role::kSender ? near_parent_ : near_child_).Send(message);
    }
  }

 private:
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

  Endpoint& near_child_;
  Endpoint& near_parent_;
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

}  // namespace

// Whatever a peer says, no store fails, the child's samples stay, and both stores can be read
// again.
void FuzzProtocol(std::string_view input) {
  FuzzInput choices(input);
  const bool is_in_order = choices.Byte() % 2 == 1;
  Cluster cluster;
  Machine& child = cluster.Add("edge", {.compression = false});
  Machine& parent =
      cluster.Add("hub", {.catch_up = is_in_order ? replication::CatchUp::kInOrder
                                                  : replication::CatchUp::kLiveFirst});
  child.Start();
  parent.Start();
  const auto write = [&](int64_t second) {
    const Time time = FromUnixMillis(1'700'000'000'000 + second * 1000);
    const std::vector<Datum> row{{"a", 0, time, 1}, {"a", 1, time, ToBits(0.5)}, {"b", 0, time, 3}};
    GAPLESS_CHECK(child.Write(row).ok());
  };
  for (const int64_t second : {1, 2, 9000}) write(second);
  GAPLESS_CHECK(child.Seal("edge").ok());

  Meddler meddler(cluster, child, parent, choices.rest());
  cluster.observers().push_back(&meddler);
  int steps = 0;
  for (const int64_t second : {9001, 5, 9002}) {
    while (++steps < kMaxSteps && cluster.Step(cluster.now() + Millis(100))) meddler.PassOn();
    write(second);
  }
  while (++steps < kMaxSteps && cluster.Step(cluster.now() + Millis(100))) meddler.PassOn();
  cluster.observers().clear();

  for (Machine* machine : {&child, &parent}) {
    GAPLESS_CHECK(machine->store().stats().failures == 0);
    machine->node().Status();
    const std::string before = ExportOf(*machine);
    machine->Crash();
    machine->Start();
    GAPLESS_CHECK(ExportOf(*machine) == before);
  }
  GAPLESS_CHECK(child.Read("edge").size() == 18);
}

}  // namespace gapless
