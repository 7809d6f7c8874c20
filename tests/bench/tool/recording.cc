#include "tests/bench/tool/recording.h"

#include <google/protobuf/util/delimited_message_util.h>

#include <fstream>
#include <random>

#include "common/base/status.h"
#include "common/replication/node.h"
#include "common/store/child_store.h"
#include "tests/bench/tool/data_set.h"
#include "tests/support/store/memory_disk.h"

namespace gapless {
namespace {

constexpr std::string_view kRecordedChild = "recorded";

class RecordedSide final : public replication::Environment {
 public:
  RecordedSide(std::string_view name, replication::Role role, const Time& clock)
      : clock_(clock),
        store_(store::Store::Open(disk_, {std::string(name), std::mt19937_64(Raw(role))}).value()),
        node_(*store_, {}, *this) {
    inbox_.push_back(
        {{}, replication::StreamOpened{role, "memory", role == replication::Role::kSender}});
  }

  store::Store& store() { return *store_; }

  // Returns what this side has sent, which `peer` takes in its next step.
  Recording::Messages Step(RecordedSide& peer) {
    node_.Step(inbox_);
    inbox_.clear();
    for (const replication::Message& message : sent_) {
      peer.inbox_.push_back(
          {{}, replication::MessageReceived{message, message.ByteSizeLong(), Now()}});
    }
    return std::exchange(sent_, {});
  }

  Instant Now() override { return Instant(clock_.time_since_epoch()); }
  Time WallClock() override { return clock_; }
  void Send(replication::StreamId /*stream*/, replication::Message message) override {
    sent_.push_back(std::move(message));
  }
  void Close(replication::StreamId /*stream*/, const replication::Disconnect& why) override {
    FailCheck(why.detail.c_str(), __FILE__, __LINE__);
  }
  size_t Waiting(replication::StreamId /*stream*/) override { return 0; }
  uint64_t LinkBytes() override { return 0; }
  void Report(const replication::Notice& /*notice*/) override {}
  void HandleDigest(replication::StreamId /*stream*/, replication::Message /*message*/) override {}

 private:
  const Time& clock_;
  MemoryDisk disk_;
  std::unique_ptr<store::Store> store_;
  replication::Node node_;
  std::vector<replication::StreamEvent> inbox_;
  Recording::Messages sent_;
};

// Returns all that the child sends before both fall silent.
Recording::Messages Converse(RecordedSide& child, RecordedSide& parent) {
  Recording::Messages all;
  do {
    std::ranges::move(child.Step(parent), std::back_inserter(all));
  } while (!parent.Step(child).empty());
  return all;
}

}  // namespace

Recording Record(const Trace& trace) {
  Time clock = trace.times.front();
  RecordedSide child(kRecordedChild, replication::Role::kSender, clock);
  RecordedSide parent("parent", replication::Role::kReceiver, clock);
  WriteBatch batch;
  const auto commit = [&] {
    store::WriteTxn transaction = child.store().Write().value();
    store::ChildStore& child_store = transaction.FindOrAdd(kRecordedChild);
    GAPLESS_CHECK(child_store.Ingest(batch, {.now = child.Now()}).ok() &&
                  transaction.Commit().ok());
  };
  commit();
  const Recording::Messages opening = Converse(child, parent);
  GAPLESS_CHECK(opening.size() > 2 && opening[0].has_hello() && opening[1].has_offer());
  Recording recording{opening[0], opening[1], {{opening.begin() + 2, opening.end()}}};

  batch.series = NamesOf(trace);
  for (size_t row = 0; row < trace.times.size(); ++row) {
    clock = trace.times[row];
    batch.samples = EntriesOf(trace, row);
    commit();
    recording.rounds.push_back(Converse(child, parent));
  }
  return recording;
}

// An empty message begins each round.
void WriteRecording(const Recording& recording, std::ostream& out) {
  const auto write = [&](const replication::Message& message) {
    GAPLESS_CHECK(google::protobuf::util::SerializeDelimitedToOstream(message, &out));
  };
  write(recording.hello);
  write(recording.offer);
  for (const Recording::Messages& round : recording.rounds) {
    write({});
    std::ranges::for_each(round, write);
  }
}

Recording ReadRecording(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  google::protobuf::io::IstreamInputStream stream(&file);
  const auto read = [&](replication::Message& message) {
    message.Clear();
    return google::protobuf::util::ParseDelimitedFromZeroCopyStream(&message, &stream, nullptr);
  };
  Recording recording;
  GAPLESS_CHECK(read(recording.hello) && read(recording.offer));
  for (replication::Message message; read(message);) {
    if (message.body_case() == replication::Message::BODY_NOT_SET) {
      recording.rounds.emplace_back();
    } else {
      recording.rounds.back().push_back(message);
    }
  }
  return recording;
}

}  // namespace gapless
