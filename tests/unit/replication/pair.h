#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/cluster/transcript.h"

namespace gapless::replication {

inline TimeRange Range(int64_t after, int64_t before) {
  return {FromUnixMillis(after), FromUnixMillis(before)};
}

// A row each millisecond from `first` to `last`, with values that do not compress.
std::vector<Datum> Rows(const std::string& metric, int64_t first, int64_t last, int dimensions = 1);

// From protobuf's text format.
Message Parse(const std::string& text);

// A child and a parent, both up and not connected. They do not compress.
class PairTest : public testing::Test {
 protected:
  PairTest();

  // Restarts `machine`, so that a change to its config takes effect.
  static void Restart(Machine& machine);
  // Restarts it on an empty disk.
  static void Wipe(Machine& machine);
  // A buffer of 4 KiB, and batches to match.
  static void Shrink(Machine& machine);

  // The first travels as live rows, and the second does not.
  void Collect(const std::vector<Datum>& data) { ASSERT_TRUE(child_.Write(data).ok()); }
  void Import(const std::vector<Datum>& data) {
    ASSERT_TRUE(child_.Write(data, kAllTime.before).ok());
  }
  // Runs an operator's command on the parent's copy of the child.
  void Command(const std::function<void(store::ChildStore&)>& command);

  FakeConnection& Connect(LinkQuality quality = {}) {
    return cluster_.Connect(&child_, &parent_, quality);
  }
  // Greets `from`'s peer in the place of a sound service, of buffer size `buffer_bytes`.
  void SayHello(Endpoint& from, size_t buffer_bytes = kMinBufferBytes);
  void Settle() { cluster_.RunFor(std::chrono::seconds(5)); }

  ChannelStatus AtChild() { return child_.node().Status().parents.at(0); }
  ChannelStatus AtParent(std::string_view child = "child");
  // Of the parent's copy.
  std::string GapsOf(std::string_view metric);
  void ExpectCaughtUp();

  Cluster cluster_;
  Transcript transcript_{cluster_};
  Machine& child_ = cluster_.Add("child", {.compression = false});
  Machine& parent_ = cluster_.Add("parent", {.compression = false, .offers_all_children = true});
};

}  // namespace gapless::replication
