#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/str_format.h"
#include "common/store/child_store.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

constexpr std::string_view kRewriteFlag = "--rewrite-transcripts";
bool rewrites_transcripts = false;

// Each test ends by holding all that was said against the file of its name.
class TranscriptTest : public PairTest {
 protected:
  void TearDown() override {
    const std::string name = testing::UnitTest::GetInstance()->current_test_info()->name();
    const std::string path = "tests/unit/replication/transcripts/" + name + ".txt";
    if (rewrites_transcripts) std::ofstream(path) << transcript_.text();
    std::ostringstream saved;
    saved << std::ifstream(path).rdbuf();
    EXPECT_EQ(transcript_.text(), saved.str())
        << "Run this from the top of the repository. If the change is meant, add " << kRewriteFlag;
  }

  void Remark(std::string_view remark) { transcript_.Remark(remark); }
  void RemarkOnBuffer(std::string_view whose, const ChannelStatus& status) {
    Remark(absl::StrFormat("The %s's buffer is %.0f%% full.", std::string(whose),
                           100 * status.buffer_used_ratio.value()));
  }

  void Say(Endpoint& from, const std::string& text) {
    from.Send(Parse(text));
    cluster_.RunFor(Millis(10));
  }

  // The test takes the parent's place, and the greetings are left out of the transcript.
  Endpoint& PlayParent() {
    Endpoint& parent = cluster_.Connect(&child_, nullptr).receiver;
    SayHello(parent);
    transcript_.Clear();
    Say(parent, "subscribe { attempt: 1 step: 1000 start_streaming: true }");
    return parent;
  }

  static std::string Ask(int part, int after, int before, bool start_streaming = false) {
    return absl::StrFormat(
        "requests { part: %d span { after: %d before: %d } start_streaming: %d } ", part, after,
        before, start_streaming);
  }

  // The child collects a row each millisecond while the parent connects and catches up.
  void CollectThroughCatchUp(CatchUp catch_up) {
    parent_.config.catch_up = catch_up;
    Restart(parent_);
    Import(Rows("a", 1, 20));
    Connect({.delay = Millis(2)});
    cluster_.RunFor(Millis(7));
    for (int time = 21; time <= 24; ++time) {
      Remark(absl::StrFormat("The child collects row %d.", time));
      Collect(Rows("a", time, time));
      cluster_.RunFor(Millis(2));
    }
    ExpectCaughtUp();
    EXPECT_EQ(AtParent().counters.samples[0] + AtParent().counters.samples[1], 24)
        << "each travels once";
  }
};

TEST_F(TranscriptTest, RequestsComeInOrderOfStartAcrossCharts) {
  parent_.config.step = Millis(10);
  Restart(parent_);
  Import(Rows("a", 16, 40));
  Import(Rows("b", 1, 30));
  Import(Rows("c", 6, 25));
  Connect();
  ExpectCaughtUp();
}

TEST_F(TranscriptTest, TheSenderServesTheEarliestFirstAndMergesDuplicates) {
  Import(Rows("a", 1, 90));
  Import(Rows("b", 1, 90));
  Endpoint& parent = PlayParent();
  Remark("Of #0, two ranges are the same, one overlaps them, one touches that, and one is apart.");
  Say(parent, "feedback { acknowledged: 1 channels { " + Ask(0, 70, 80) + Ask(0, 20, 30) +
                  Ask(0, 20, 30) + Ask(1, 40, 50) + Ask(0, 25, 40) + Ask(0, 40, 50) +
                  Ask(1, 0, 10) + "} }");
  Remark("A request that has crossed its answer on the wire is not served twice.");
  Say(parent, "feedback { acknowledged: 1 channels { " + Ask(0, 70, 85) + "} }");
  Remark("A merged request starts streaming if any of its parts does.");
  Say(parent,
      "feedback { acknowledged: 3 channels { " + Ask(1, 60, 70, true) + Ask(1, 50, 65) + "} }");
}

TEST_F(TranscriptTest, EveryRequestGetsAnAnswer) {
  Import(Rows("a", 11, 20));
  Import(Rows("a", 61, 70));
  ASSERT_TRUE(child_
                  .Edit("child",
                        [](store::ChildStore& child) {
                          return child
                              .Evict(store::Cutoff::At(FromUnixMillis(15)), GapReason::kEvicted,
                                     {.emptied_part_bytes = 0})
                              .status();
                        })
                  .ok());
  Endpoint& parent = PlayParent();
  int acknowledged = 0;
  for (const auto& [remark, request] : std::vector<std::pair<std::string, std::string>>{
           {"An unknown chart.", Ask(7, 0, 10)},
           {"An empty range.", Ask(0, 18, 18)},
           {"A range in which nothing was collected.", Ask(0, 30, 40)},
           {"A range that is partly evicted.", Ask(0, 10, 20)},
           {"A range that runs past the newest sample.", Ask(0, 65, 100)},
           {"A range that lies after it.", Ask(0, 200, 300)}}) {
    Remark(remark);
    Say(parent,
        absl::StrFormat("feedback { acknowledged: %d channels { %s } }", ++acknowledged, request));
  }
}

TEST_F(TranscriptTest, TheSenderPausesAtHalfOfItsBuffer) {
  Shrink(child_);
  Import(Rows("a", 1, 300));
  Endpoint& parent = PlayParent();
  Say(parent, "feedback { acknowledged: 1 channels { " + Ask(0, 0, 300) + "} }");
  Settle();
  RemarkOnBuffer("child", AtChild());
  EXPECT_THAT(AtChild().buffer_used_ratio.value(),
              testing::AllOf(testing::Ge(0.5), testing::Lt(0.75)));
  Remark("Answers wait, and live rows still have room.");
  Collect(Rows("a", 301, 301));
  Settle();
  Say(parent, "feedback { acknowledged: 4 }");
}

TEST_F(TranscriptTest, TheReceiverStopsAskingAtHalfOfItsBuffer) {
  parent_.config.max_requests_in_flight = 1;
  parent_.events_per_step = 1;
  Shrink(parent_);
  Shrink(child_);
  Import(Rows("a", 1, 5));
  Import(Rows("b", 2, 5));
  Connect();
  cluster_.RunFor(Millis(5));
  Remark("The parent's disk stalls, and live rows pile up behind the first answer.");
  parent_.Stall(Millis(100));
  for (int first = 6; first < 300; first += 50) Collect(Rows("a", first, first + 49));
  cluster_.RunFor(Millis(50));
  RemarkOnBuffer("parent", AtParent());
  EXPECT_GT(AtParent().buffer_used_ratio, 0.5);
  ExpectCaughtUp();
}

TEST_F(TranscriptTest, TheSeamWhenLiveRowsComeFirst) { CollectThroughCatchUp(CatchUp::kLiveFirst); }

TEST_F(TranscriptTest, TheSeamWhenCatchingUpInOrder) { CollectThroughCatchUp(CatchUp::kInOrder); }

TEST_F(TranscriptTest, LiveRowsThatOverflowFallBackToRanges) {
  Shrink(child_);
  Shrink(parent_);
  Collect(Rows("a", 1, 1));
  Connect();
  Settle();
  transcript_.Clear();
  Remark("The parent's disk stalls, and the child collects rows 2 to 501.");
  parent_.Stall(Millis(100));
  for (int first = 2; first < 500; first += 50) Collect(Rows("a", first, first + 49));
  ExpectCaughtUp();
  Remark("Live rows flow again.");
  Collect(Rows("a", 502, 502));
  ExpectCaughtUp();
}

TEST_F(TranscriptTest, ALateWriteIsAnnouncedAfterAnOutage) {
  Import(Rows("a", 1, 20));
  Import(Rows("idle", 1, 20));
  Connect();
  Settle();
  Restart(parent_);
  Settle();
  transcript_.Clear();
  Remark("The parent is away, and a second dimension is written into rows 5 to 8.");
  Import(Rows("a", 5, 8, 2));
  Connect();
  ExpectCaughtUp();
}

TEST_F(TranscriptTest, ARestoredChildRewindsItsParent) {
  transcript_.shows_gaps = true;
  Import(Rows("a", 1, 10));
  const MemoryDisk backup = child_.disk;
  Import(Rows("a", 11, 20));
  Connect();
  Settle();
  transcript_.Clear();
  Remark("The child goes back to a backup of rows 1 to 10, and collects rows 31 to 40.");
  child_.disk = backup;
  Restart(child_);
  Collect(Rows("a", 31, 40));
  Connect();
  Settle();
  EXPECT_EQ(parent_.Read("child").size(), 30);
}

TEST_F(TranscriptTest, WithReplicationOffThePastIsSkipped) {
  transcript_.shows_gaps = true;
  parent_.config.backfill = false;
  Restart(parent_);
  Import(Rows("a", 1, 20));
  Connect();
  Settle();
  Collect(Rows("a", 21, 21));
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 21, 21));
}

TEST_F(TranscriptTest, TheWindowCountsBackFromTheChildsClock) {
  transcript_.shows_gaps = true;
  parent_.config.window = Millis(30);
  Restart(parent_);
  Remark("The window is 30. The child's clock says 100, and the parent's 5000.");
  child_.wall_clock = FromUnixMillis(100);
  parent_.wall_clock = FromUnixMillis(5000);
  Import(Rows("a", 1, 100));
  Connect();
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 71, 100));
}

TEST_F(TranscriptTest, ACompressorErrorTurnsCompressionOffForTheNextConnection) {
  for (Machine* machine : {&child_, &parent_}) {
    machine->config.compression = true;
    Restart(*machine);
  }
  const auto add_chart = [&](const std::string& metric) {
    Collect(Rows(metric, 1, 1, 64));
    ExpectCaughtUp();
  };
  FakeConnection& first = Connect();
  add_chart("a");
  Remark("The child's compressor fails once. The connection goes on uncompressed.");
  child_.compressor_fails = true;
  add_chart("b");
  child_.compressor_fails = false;
  Remark("The next connection does not offer it.");
  first.Cut(Millis(0), Millis(0));
  FakeConnection& second = Connect();
  ExpectCaughtUp();
  EXPECT_FALSE(AtParent().compressed);
  Remark("The one after that tries again.");
  second.Cut(Millis(0), Millis(0));
  Connect();
  ExpectCaughtUp();
  EXPECT_TRUE(AtParent().compressed);
}

}  // namespace
}  // namespace gapless::replication

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  gapless::replication::rewrites_transcripts =
      std::count(argv, argv + argc, gapless::replication::kRewriteFlag) > 0;
  return RUN_ALL_TESTS();
}
