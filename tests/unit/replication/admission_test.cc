#include <gmock/gmock.h>

#include "common/replication/receive/commands.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class AdmissionTest : public PairTest {
 protected:
  AdmissionTest() { Collect(Rows("a", 1, 10)); }

  // Started from a copy of the child's disk, and with a chart of its own.
  Machine& AddClone(const std::string& name = "child") {
    Machine& clone = cluster_.Add(name);
    clone.disk = child_.disk;
    clone.Start();
    EXPECT_TRUE(clone.Write(Rows("of_the_clone", 1, 10)).ok());
    return clone;
  }

  Machine& AddParent(const std::string& name) {
    Machine& parent = cluster_.Add(name, {.offers_all_children = true});
    parent.Start();
    return parent;
  }

  uint64_t Replacements() {
    return AtParent().counters.disconnects[Raw(DisconnectReason::kReplaced)];
  }
};

TEST_F(AdmissionTest, ACloneIsRefusedWithBothAddressesAndTheRemedy) {
  Connect();
  Settle();
  Machine& clone = AddClone();
  cluster_.Connect(&clone, &parent_);
  ExpectCaughtUp();
  EXPECT_TRUE(AtParent().has_duplicate);
  const auto names_both =
      AllOf(HasSubstr(child_.address()), HasSubstr(clone.address()), HasSubstr("--name"));
  EXPECT_THAT(AtParent().counters.fault, names_both);
  EXPECT_THAT(clone.node().Status().parents.at(0).counters.fault, names_both);
}

TEST_F(AdmissionTest, ACloneDoesNotWinWhileTheParentIsStalled) {
  Connect({.delay = Millis(100)});
  Settle();
  Machine& clone = AddClone();
  cluster_.Connect(&clone, &parent_);
  cluster_.RunFor(Millis(20));
  // The clone has answered its probe. The child's answer arrives during the parent's next sync.
  parent_.sync_time = 2 * kProbeTimeout;
  Command([](store::ChildStore& child) { SetPaused(child, false); });
  parent_.sync_time = Millis(0);
  parent_.events_per_step = 0;
  cluster_.Step(parent_.Now());
  while (cluster_.now() < parent_.Now()) cluster_.Step(parent_.Now());
  parent_.events_per_step = 1;
  Settle();
  EXPECT_EQ(Replacements(), 0);
  EXPECT_TRUE(AtParent().has_duplicate);
  EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
}

TEST_F(AdmissionTest, ACloneDoesNotWinWhileTheChildIsInALongMessage) {
  Machine& clone = AddClone();
  Connect({.bytes_per_second = 300});
  cluster_.RunFor(std::chrono::seconds(30));
  Collect(Rows("a", 11, 200));
  cluster_.RunFor(std::chrono::seconds(30));
  Collect(Rows("a", 201, 400));
  cluster_.Connect(&clone, &parent_);
  cluster_.RunFor(std::chrono::seconds(60));
  EXPECT_EQ(Replacements(), 0);
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 400));
}

TEST_F(AdmissionTest, ARenamedCopyThatComesFirstMakesNoLossOfTheOriginal) {
  Connect();
  Settle();
  child_.Crash();
  Machine& copy = AddClone("other");
  cluster_.Connect(&copy, &parent_);
  Settle();
  child_.wall_clock = copy.wall_clock = FromUnixMillis(1000);
  child_.Start();
  Collect(Rows("a", 1001, 1010));
  Connect();
  ExpectCaughtUp();
  EXPECT_FALSE(AtParent().counters.last_loss);
}

TEST_F(AdmissionTest, ARelayWithTheFormerStoreOfAChildDoesNotLockItOut) {
  Machine& relay = AddParent("relay");
  cluster_.Connect(&child_, &relay);
  Settle();
  Wipe(child_);
  Collect(Rows("a", 11, 20));
  Connect();
  Settle();
  child_.Crash();
  cluster_.Connect(&relay, &parent_);
  Settle();
  child_.Start();
  Connect();
  Collect(Rows("a", 21, 30));
  cluster_.RunFor(std::chrono::seconds(20));
  EXPECT_EQ(parent_.Read("child"), Rows("a", 11, 30));
  EXPECT_FALSE(AtParent().has_duplicate);
}

TEST_F(AdmissionTest, ARestartOfTheChildDoesNotChangeItsWay) {
  Machine& relay = AddParent("relay");
  cluster_.Connect(&child_, &relay);
  cluster_.Connect(&relay, &parent_);
  Settle();
  child_.Crash();
  cluster_.RunFor(std::chrono::minutes(1));
  child_.Start();
  Connect();
  Settle();
  cluster_.Connect(&child_, &relay);
  cluster_.RunFor(std::chrono::minutes(1));
  EXPECT_EQ(AtParent().counters.peer, "relay");
}

TEST_F(AdmissionTest, TheDirectWayWaitsUntilTheRelayHasSentItsPast) {
  Import(Rows("old", 1, 5000));
  Machine& relay = AddParent("relay");
  cluster_.Connect(&child_, &relay);
  Settle();
  child_.Crash();
  cluster_.Connect(&relay, &parent_, {.bytes_per_second = 1000});
  Settle();
  child_.Start();
  Connect();
  while (AtParent().counters.peer == "relay" && parent_.Read("child") != relay.Read("child")) {
    cluster_.RunFor(Millis(100));
  }
  EXPECT_THAT(transcript_.text(), HasSubstr("already comes from " + relay.address()));
  EXPECT_TRUE(parent_.Read("child") == relay.Read("child")) << "the relay was left too soon";
  Settle();
  EXPECT_EQ(AtParent().counters.peer, "child");
}

TEST_F(AdmissionTest, AChangeOfWayKeepsTheLossThatTheRelayListed) {
  Machine& relay = AddParent("relay");
  const MemoryDisk backup = child_.disk;
  Import(Rows("a", 11, 20));
  ASSERT_TRUE(relay
                  .Transact([](store::WriteTxn& transaction) {
                    SetPaused(transaction.FindOrAdd("child"), true);
                    return absl::OkStatus();
                  })
                  .ok());
  cluster_.Connect(&child_, &relay);
  Settle();
  child_.Crash();
  child_.disk = backup;
  child_.Start();
  Collect(Rows("a", 21, 30));
  cluster_.Connect(&child_, &relay);
  Settle();
  ASSERT_TRUE(relay
                  .Edit("child",
                        [](store::ChildStore& child) {
                          SetPaused(child, false);
                          return absl::OkStatus();
                        })
                  .ok());
  cluster_.Connect(&relay, &parent_);
  Settle();
  const std::string gaps = GapsOf("a");
  ASSERT_THAT(gaps, HasSubstr("source_restored"));
  relay.Crash();
  Connect();
  Settle();
  EXPECT_EQ(GapsOf("a"), gaps);
}

TEST_F(AdmissionTest, ACloneNeverTakesATurnUntilResync) {
  Connect();
  Settle();
  Machine& clone = AddClone();
  cluster_.Connect(&clone, &parent_);
  Settle();
  child_.Crash();
  Restart(parent_);
  Restart(clone);
  cluster_.Connect(&clone, &parent_);
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 10));
  Command([](store::ChildStore& child) { Readmit(child, kAllTime); });
  Settle();
  EXPECT_EQ(parent_.Read("child"), clone.Read("child"));
}

TEST_F(AdmissionTest, ACopyThatCameFirstIsNotBannedAlongWithItsOriginal) {
  Machine& clone = AddClone();
  cluster_.Connect(&clone, &parent_);
  Settle();
  Connect();
  Settle();
  Restart(clone);
  ASSERT_TRUE(clone.Write(Rows("a", 11, 20)).ok());
  cluster_.Connect(&clone, &parent_);
  Settle();
  EXPECT_EQ(parent_.Read("child"), clone.Read("child"));
}

TEST_F(AdmissionTest, TheLastOfferOfADeadRunIsNoClone) {
  const MemoryDisk backup = child_.disk;
  Connect({.delay = Millis(500)});
  cluster_.RunFor(Millis(700));
  // The parent hears of the old run's end only long after its offer.
  child_.Crash(/*silence=*/Millis(2000));
  child_.Start();
  Connect();
  ExpectCaughtUp();
  child_.disk = backup;
  Restart(child_);
  Connect();
  ExpectCaughtUp();
}

TEST_F(AdmissionTest, TheSameRunReplacesItsDeadStreamAtOnce) {
  FakeConnection& old = Connect();
  Settle();
  old.Cut(Millis(0), kSilenceTimeout);
  Collect(Rows("a", 11, 20));
  Connect();
  cluster_.RunFor(Millis(20));
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 20));
  EXPECT_EQ(Replacements(), 1);
}

TEST_F(AdmissionTest, ASecondWayToTheSameRunStandsByUntilTheFirstIsSilent) {
  FakeConnection& first = Connect();
  Settle();
  cluster_.Connect(&child_, &parent_, {}, /*dialler=*/Role::kSender);
  ExpectCaughtUp();
  EXPECT_EQ(Replacements(), 0);
  EXPECT_FALSE(AtParent().has_duplicate || AtChild().standby);
  EXPECT_EQ(AtParent().counters.fault + AtChild().counters.fault, "");

  first.Cut(kSilenceTimeout, kSilenceTimeout);
  Collect(Rows("a", 11, 20));
  cluster_.RunFor(3 * kProbeTimeout);
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 20));
  EXPECT_EQ(Replacements(), 1);
}

TEST_F(AdmissionTest, ANewRunReplacesAStreamThatFailsItsProbe) {
  FakeConnection& old = Connect();
  Settle();
  old.Cut(Millis(0), kSilenceTimeout);
  Restart(child_);
  Collect(Rows("a", 11, 20));
  Connect();
  cluster_.RunFor(kProbeTimeout - Millis(100));
  EXPECT_EQ(Replacements(), 0);
  cluster_.RunFor(Millis(600));
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 20));
  EXPECT_EQ(Replacements(), 1);
}

TEST_F(AdmissionTest, ACloneOfAParentIsRefusedWhileTheOriginalAnswers) {
  FakeConnection& first = Connect();
  Settle();
  Machine& clone = cluster_.Add("parent");
  clone.disk = parent_.disk;
  clone.Start();
  cluster_.Connect(&child_, &clone);
  Collect(Rows("a", 11, 20));
  ExpectCaughtUp();
  EXPECT_EQ(clone.Read("child"), Rows("a", 1, 10));
  EXPECT_THAT(transcript_.text(), HasSubstr("duplicate name: the parent at " + clone.address() +
                                            " and the one at " + parent_.address()));

  first.Cut(kSilenceTimeout, kSilenceTimeout);
  cluster_.Connect(&child_, &clone);
  cluster_.RunFor(kProbeTimeout + Millis(500));
  EXPECT_EQ(clone.Read("child"), Rows("a", 1, 20));
}

TEST_F(AdmissionTest, ACloneOfAParentDoesNotWinWhileTheChildIsStalled) {
  Connect({.delay = Millis(100)});
  Settle();
  Machine& clone = cluster_.Add("parent");
  clone.disk = parent_.disk;
  clone.Start();
  cluster_.Connect(&child_, &clone);
  cluster_.RunFor(Millis(20));
  // The clone has answered its probe. The original's answer arrives during the child's next sync.
  child_.sync_time = 2 * kProbeTimeout;
  Collect(Rows("a", 11, 20));
  child_.sync_time = Millis(0);
  child_.events_per_step = 0;
  while (cluster_.now() < child_.Now() && cluster_.Step(child_.Now())) {
  }
  child_.events_per_step = 1;
  ExpectCaughtUp();
  EXPECT_EQ(clone.Read("child"), Rows("a", 1, 10));
}

TEST_F(AdmissionTest, ACopyUnderANewNameIsAnotherChild) {
  Connect();
  cluster_.Connect(&AddClone("other"), &parent_);
  ExpectCaughtUp();
  EXPECT_EQ(parent_.Read("other"), Rows("of_the_clone", 1, 10));
}

TEST_F(AdmissionTest, AParentThatIsPointedAtItselfIsRefusedByName) {
  const FakeConnection& loop = cluster_.Connect(&parent_, &parent_);
  Settle();
  EXPECT_FALSE(loop.sender.is_open() || loop.receiver.is_open());
  EXPECT_THAT(transcript_.text(), HasSubstr("refused: parent is pointed at itself"));
}

TEST_F(AdmissionTest, ACycleIsRefusedWithItsPath) {
  Machine& above = AddParent("above");
  Connect();
  cluster_.Connect(&parent_, &above);
  cluster_.Connect(&above, &parent_);
  ExpectCaughtUp();
  EXPECT_EQ(above.Read("child"), Rows("a", 1, 10));
  EXPECT_THAT(AtParent().counters.fault,
              testing::ContainsRegex("cycle: .* stores [0-9a-f]+( -> [0-9a-f]+){3}$"));
}

TEST_F(AdmissionTest, ASecondWayToAChildWaitsAndTakesOver) {
  Machine& first = AddParent("first");
  Machine& second = AddParent("second");
  for (Machine* way : {&first, &second}) {
    cluster_.Connect(&child_, way);
    cluster_.Connect(way, &parent_);
    Settle();
  }
  EXPECT_THAT(transcript_.text(), HasSubstr("already comes from " + first.address()));
  EXPECT_EQ(AtParent().counters.fault, "");
  EXPECT_TRUE(second.node().Status().parents.at(0).standby);
  first.Crash();
  Collect(Rows("a", 11, 20));
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 20));
  EXPECT_EQ(GapsOf("a"), "");
}

TEST_F(AdmissionTest, AForgottenChildStaysGoneUntilResync) {
  Connect();
  Settle();
  Command(Forget);
  Restart(parent_);
  Connect();
  Settle();
  EXPECT_THAT(parent_.Read("child"), testing::IsEmpty());
  EXPECT_THAT(AtChild().counters.fault, HasSubstr("was forgotten"));
  Command([](store::ChildStore& child) { Readmit(child, kAllTime); });
  ExpectCaughtUp();
}

TEST_F(AdmissionTest, OneChildTooManyIsRefusedByTheLimit) {
  parent_.config.max_children = 1;
  Restart(parent_);
  Connect();
  Settle();
  cluster_.Connect(&AddClone("second"), &parent_);
  Settle();
  EXPECT_THAT(transcript_.text(), HasSubstr("its limit of 1 children"));
  EXPECT_EQ(parent_.node().Status().children.size(), 1);
}

TEST_F(AdmissionTest, AChildPastTheSeriesLimitLosesNothing) {
  parent_.config.max_series_per_child = 3;
  Restart(parent_);
  Collect(Rows("b", 1, 10, 3));
  Connect();
  Settle();
  EXPECT_THAT(AtChild().counters.fault, HasSubstr("--max-series 3"));
  EXPECT_LT(AtParent().completion.value(), 1);
  EXPECT_EQ(GapsOf("a"), "");
  EXPECT_EQ(GapsOf("b"), "(0,10] series_limit");
  EXPECT_EQ(parent_.Read("child").size(), 30);
  parent_.config.max_series_per_child = 4;
  Restart(parent_);
  Connect();
  ExpectCaughtUp();
}

TEST_F(AdmissionTest, AParentAboveIsNotCompleteWhileTheOneBetweenHoldsSeriesBack) {
  parent_.config.max_series_per_child = 1;
  Restart(parent_);
  Collect(Rows("b", 6, 10));
  Machine& above = AddParent("above");
  Connect();
  cluster_.Connect(&parent_, &above);
  Settle();
  const ChannelStatus status = above.node().Status().children.at(0);
  EXPECT_LT(status.completion.value(), 1);
  EXPECT_EQ(status.complete_until, FromUnixMillis(5));
}

}  // namespace
}  // namespace gapless::replication
