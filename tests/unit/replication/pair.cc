#include "tests/unit/replication/pair.h"

#include <google/protobuf/text_format.h>

#include "common/base/status.h"

namespace gapless::replication {

std::vector<Datum> Rows(const std::string& metric, int64_t first, int64_t last, int dimensions) {
  std::vector<Datum> data;
  for (int64_t time = first; time <= last; ++time) {
    for (int number = 0; number < dimensions; ++number) {
      uint64_t noise = (time * 1000 + number) * 0x9e3779b97f4a7c15;
      noise = (noise ^ noise >> 29) * 0xbf58476d1ce4e5b9;
      data.push_back({metric, number, FromUnixMillis(time), noise ^ noise >> 32});
    }
  }
  return data;
}

Message Parse(const std::string& text) {
  Message message;
  GAPLESS_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

PairTest::PairTest() {
  child_.Start();
  parent_.Start();
}

void PairTest::Restart(Machine& machine) {
  machine.Crash();
  machine.Start();
}

void PairTest::Wipe(Machine& machine) {
  machine.Crash();
  machine.disk = {};
  machine.Start();
}

void PairTest::Shrink(Machine& machine) {
  machine.config.buffer_bytes = 4096;
  machine.config.max_message_bytes = 1024;
  machine.config.max_batch_bytes = 512;
  Restart(machine);
}

void PairTest::Command(const std::function<void(store::ChildStore&)>& command) {
  const absl::Status status = parent_.Edit("child", [&](store::ChildStore& child) {
    command(child);
    return absl::OkStatus();
  });
  ASSERT_EQ(status, absl::OkStatus());
}

void PairTest::SayHello(Endpoint& from, size_t buffer_bytes) {
  from.Send(Parse(absl::StrCat(
      "hello { version: 1 oldest_version: 1 name: 'test' store_id: 900 ",
      "runs { id: 901 } capabilities: CAPABILITY_BACKFILL buffer_bytes: ", buffer_bytes, " }")));
  cluster_.RunFor(Millis(10));
}

ChannelStatus PairTest::AtParent(std::string_view child) {
  for (const ChannelStatus& status : parent_.node().Status().children) {
    if (status.child == child) return status;
  }
  ADD_FAILURE() << "the parent does not list " << child;
  return {};
}

std::string PairTest::GapsOf(std::string_view metric) {
  const store::ReadView view = parent_.store().Read().value();
  const store::Part* part = view.Find("child")->catalog().FindPart(ChartLabels(metric), 0).value();
  return part == nullptr ? "no such chart" : ToText(part->ledger().Gaps(kAllTime));
}

void PairTest::ExpectCaughtUp() {
  Settle();
  EXPECT_FALSE(child_.Read("child").empty());
  EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
  for (const ChannelStatus& status : {AtChild(), AtParent()}) {
    EXPECT_TRUE(status.connected);
    EXPECT_EQ(status.completion, 1);
    EXPECT_EQ(status.queue_size, 0);
  }
}

}  // namespace gapless::replication
