// A replica that is fed by hand, with no session, node or sender.

#include "common/replication/receive/replica.h"

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/replication/upstream.h"
#include "common/store/store.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

class FailingDestination final : public Destination {
 public:
  absl::Status Accept(const store::ChildStore& /*child*/, Lane /*lane*/,
                      std::span<const Sample> /*samples*/, const Payloads& /*payloads*/) override {
    return absl::InvalidArgumentError("the destination is broken");
  }
  absl::Status Flush() override { return absl::OkStatus(); }
};

class ReplicaTest : public testing::Test {
 protected:
  using Kind = ApplyResult::Kind;

  ReplicaTest() { SetPath(child_, {peer_.store_id}, peer_.name); }

  void Subscribe(ReplicaPolicy policy = {}, const v1::Resume& resume = {}) {
    replica_.reset();
    sink_ = NewReplicaSink(config_);
    replica_.emplace(child_, *sink_, policy, peer_, counters_,
                     [this](const Notice& notice) { notices_.emplace_back(notice.message); });
    replica_->Resume(resume, now_);
  }

  ApplyResult Apply(v1::Batch batch) {
    BatchTotals totals;
    ApplyResult result = replica_->Apply(batch, now_, Instant(), planner_, totals);
    EXPECT_EQ(transaction_.Commit(), absl::OkStatus());
    return result;
  }

  // Defines upstream's part 7, the one series of the metric "a", and announces `fields` of it.
  static v1::Batch Announce(uint64_t revision, const std::string& fields) {
    v1::Batch batch =
        Parse("batch { complete_behind: 0 announcements { part: 7 " + fields + " } }").batch();
    batch.set_revision(revision);
    const SeriesName name = ToWriteBatch(Rows("a", 1, 1)).series.front();
    v1::Definition& definition = *batch.mutable_announcements(0)->mutable_definition();
    definition.set_labels(std::string(name.chart.packed()));
    definition.add_dimensions(std::string(name.dimension.packed()));
    return batch;
  }

  // Covers the part's rows from `first` to `last`.
  static v1::Batch AnswerRows(uint64_t revision, int64_t first, int64_t last) {
    v1::Batch batch;
    batch.set_revision(revision);
    v1::Answer& answer = *batch.add_answers();
    answer.set_part(7);
    PutSpan(Range(first - 1, last), *answer.mutable_covered());
    std::vector<Point> points;
    for (const Datum& row : Rows("a", first, last)) points.push_back({row.time, row.bits});
    answer.add_blocks(codec::EncodeBlocks({{0, points}}).front().bytes);
    return batch;
  }

  static v1::Batch LiveRow(uint64_t revision, int64_t time) {
    const Datum row = Rows("a", time, time).front();
    const std::vector<Sample> samples{{{PartId{7}, 0}, {row.time, row.bits}}};
    v1::Batch batch;
    batch.set_revision(revision);
    batch.set_frame(codec::FrameEncoder().Encode(samples));
    batch.set_complete_behind(0);
    return batch;
  }

  std::string Gaps() {
    return ToText(child_.catalog().FindPart(ChartLabels("a"), 0).value()->ledger().Gaps(kAllTime));
  }

  MemoryDisk disk_;
  const std::unique_ptr<store::Store> store_ =
      store::Store::Open(disk_, {"parent", [id = uint64_t{0}]() mutable { return ++id; }}).value();
  store::WriteTxn transaction_ = store_->Write().value();
  store::ChildStore& child_ = transaction_.FindOrAdd("child");

  const Time now_ = FromUnixMillis(50);
  Peer peer_{.name = "child",
             .store_id = StoreId{900},
             .runs = {{RunId{901}}},
             .clock = now_,
             .can_backfill = true};
  ReplicationConfig config_;
  FailingDestination failing_;
  std::unique_ptr<ReplicaSink> sink_;
  ChannelCounters counters_;
  std::vector<std::string> notices_;
  Planner planner_{child_, Millis(100), /*streams_all=*/true};
  std::optional<Replica> replica_;
};

TEST_F(ReplicaTest, CopiesAChildFromBatchesAlone) {
  Subscribe();
  ASSERT_TRUE(Apply(Announce(2, "extent { before: 10 }")).ok());
  EXPECT_EQ(Gaps(), "(0,10] backlog");
  EXPECT_EQ(planner_.Next().value(), (Request{PartId{7}, Range(0, 10), FromUnixMillis(10)}));
  ASSERT_TRUE(Apply(AnswerRows(2, 1, 10)).ok());
  ASSERT_TRUE(Apply(LiveRow(3, 11)).ok());

  EXPECT_EQ(ReadData(child_), Rows("a", 1, 11));
  EXPECT_EQ(Gaps(), "");
  EXPECT_EQ(child_.replica().progress().complete_revision, Revision{3});
  EXPECT_EQ(CompleteUntil(child_), FromUnixMillis(11));
  EXPECT_THAT(notices_, testing::IsEmpty());
}

TEST_F(ReplicaTest, ThePolicysWindowCountsBackFromThePeersClock) {
  Subscribe({.window = Millis(45)});
  ASSERT_TRUE(Apply(Announce(2, "extent { before: 10 }")).ok());
  EXPECT_THAT(Gaps(), testing::AllOf(testing::StartsWith("(0,5] outside_window"),
                                     testing::EndsWith("(5,10] backlog")));
}

// The worked example of docs/protocol.md.
TEST_F(ReplicaTest, ARestoreLosesOnlyWhatWasNotFetchedOrNotHeardOf) {
  Subscribe();
  ASSERT_TRUE(Apply(Announce(3, "extent { before: 20 }")).ok());
  ASSERT_TRUE(Apply(AnswerRows(3, 1, 15)).ok());

  peer_.runs.push_back({RunId{902}, Revision{2}});
  Subscribe({}, Parse("batch { resume { shared_revision: 2 resumed_at: 30 } }").batch().resume());
  ASSERT_TRUE(Apply(Announce(3,
                             "extent { before: 40 } "
                             "changes { span { after: 10 before: 40 } revision: 3 }"))
                  .ok());
  EXPECT_EQ(Gaps(), "(10,40] backlog");
  v1::Batch answer = AnswerRows(3, 31, 40);
  PutSpan(Range(10, 40), *answer.mutable_answers(0)->mutable_covered());
  ASSERT_TRUE(Apply(answer).ok());

  std::vector<Datum> held = Rows("a", 1, 15);
  for (const Datum& row : Rows("a", 31, 40)) held.push_back(row);
  EXPECT_EQ(ReadData(child_), held);
  EXPECT_EQ(Gaps(), "(15,20] source_restored");
  ASSERT_EQ(child_.state().dropped.size(), 1);
  EXPECT_EQ(child_.state().dropped.front().range, Range(20, 30));
  EXPECT_EQ(counters_.last_loss, now_);
  EXPECT_THAT(notices_, testing::Contains("the source has lost data that it once had"));
}

TEST_F(ReplicaTest, TheResultSaysWhoseFaultAFailureIs) {
  config_.destination = &failing_;
  Subscribe();
  EXPECT_EQ(Apply(AnswerRows(2, 1, 10)).kind, Kind::kNeedsDefinitions);
  EXPECT_EQ(Apply(LiveRow(2, 11)).kind, Kind::kNeedsDefinitions);
  EXPECT_EQ(Apply(Announce(2, "extent { after: 10 before: 1 }")).kind, Kind::kPeerFault);
  ASSERT_TRUE(Apply(Announce(2, "extent { before: 10 }")).ok());
  const ApplyResult result = Apply(AnswerRows(2, 1, 10));
  EXPECT_EQ(result.kind, Kind::kLocalFailure);
  EXPECT_EQ(result.error.message(), "the destination is broken");
  EXPECT_EQ(Gaps(), "(0,10] backlog");
}

}  // namespace
}  // namespace gapless::replication
