#include "common/query_api/settled.h"
#include "common/replication/ephemeral.h"
#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"
#include "tests/unit/shortfalls/fleet_rig.h"

namespace gapless::query_api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

std::string Away(const std::string& who_and_when) {
  return who_and_when + " unknown: not connected, and has not delivered this time yet";
}

void MarkEphemeral(store::ChildStore& child) {
  std::vector<Label> labels{replication::kEphemeralLabel};
  child.EditState().labels = Labels::From(labels).value();
}

// The hub has the first ten seconds of the edge, and their link is up.
class WarningsTest : public testing::Test, protected FleetRig {
 protected:
  WarningsTest() { Collect(edge_, 10); }

  // The seconds 10 to 20 are pending, and the link is up again.
  void PauseThroughAnOutage() {
    EditChild(hub_, "edge", [](store::ChildStore& child) { replication::SetPaused(child, true); });
    Cut(*link_);
    Collect(edge_, 10, {"a"});
    link_ = &Connect(edge_, hub_);
    Pass(seconds(1));
  }
  void Resume() {
    EditChild(hub_, "edge", [](store::ChildStore& child) { replication::SetPaused(child, false); });
    Pass(seconds(1));
  }
  // In seconds, by child. The fleet's is under "".
  std::map<std::string, int64_t> SettledAt(Machine& machine, const std::string& only_child = "") {
    const Settled settled =
        FindSettled(FleetOf(machine), machine.node().Status(), only_child, now()).value();
    const auto second = [](Time time) {
      return std::max<int64_t>(std::chrono::round<seconds>(time - kDawn).count(), -1);
    };
    std::map<std::string, int64_t> until{{"", second(settled.until)}};
    for (const Settled::Child& child : settled.children) until[child.name] = second(child.until);
    return until;
  }

  Machine& edge_ = AddChild("edge");
  Machine& hub_ = AddParent("hub");
  FakeConnection* link_ = &Connect(edge_, hub_);
};

TEST_F(WarningsTest, AHealthyChildHasNoneEvenInTheFutureOrWhenIdle) {
  EXPECT_THAT(LacksAt(hub_, "a", 10), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a[1d]", 3600), IsEmpty());
  Pass(hours(5));
  EXPECT_THAT(LacksAt(hub_, "a[1d]", 5 * 3600), IsEmpty());
  EXPECT_THAT(LacksAt(edge_, "a[1d]", 5 * 3600), IsEmpty());
}

TEST_F(WarningsTest, APendingSpanCountsOnlyForItsSeriesAndTimes) {
  PauseThroughAnOutage();
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 21), ElementsAre("edge (10,20] pending: yet to be fetched"));
  EXPECT_THAT(LacksAt(hub_, "b + a offset 8s", 20),
              ElementsAre("edge (10,12] pending: yet to be fetched"));
  EXPECT_THAT(LacksAt(hub_, "b[1m]", 21), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 10), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, R"(a{child="other"}[1m])", 21), IsEmpty());
  // It lies between the windows of two steps.
  EXPECT_THAT(Ask(hub_, "a", kDawn + seconds(10), kDawn + seconds(25), seconds(15)).Brief(),
              IsEmpty());
  Resume();
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 21), IsEmpty());
}

TEST_F(WarningsTest, ASeriesWithoutAnySampleHereCounts) {
  EditChild(hub_, "edge", [](store::ChildStore& child) { replication::SetPaused(child, true); });
  Cut(*link_);
  Collect(edge_, 5, {"new"});
  Connect(edge_, hub_);
  Pass(seconds(1));
  EXPECT_THAT(LacksAt(hub_, "absent(new)", 15),
              ElementsAre("edge (11,15] pending: yet to be fetched"));
}

TEST_F(WarningsTest, SkippedAndLostSpansStayAndAreSettled) {
  PauseThroughAnOutage();
  EXPECT_EQ(SettledAt(hub_)["edge"], 10);
  EditParts(hub_, "edge", "a", [](store::ChildStore& child, store::Part& part) {
    replication::Skip(child, part, {kDawn + seconds(15), kDawn + seconds(17)});
  });
  Evict(edge_, "edge", kDawn + seconds(13), GapReason::kEvicted);
  Resume();
  Collect(edge_, 1);
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 21),
              ElementsAre("edge (10,13] lost: the source's --max-disk removed it",
                          "edge (15,17] skipped: given up by Skip; Resync fetches it"));
  EXPECT_EQ(SettledAt(hub_)["edge"], 23);
}

TEST_F(WarningsTest, AChildWarnsOfItsOwnLossButNotOfItsRetention) {
  Evict(edge_, "edge", kDawn + seconds(3), GapReason::kExpired);
  EXPECT_THAT(LacksAt(edge_, "a[1m]", 10), IsEmpty());
  Evict(edge_, "edge", kDawn + seconds(6), GapReason::kEvicted);
  EXPECT_THAT(LacksAt(edge_, "a[1m]", 10), ElementsAre("edge (3,6] lost: --max-disk removed it"));
}

TEST_F(WarningsTest, AWipeLeavesALossOfAnySeries) {
  edge_.Crash();
  Pass(seconds(10));
  Machine& wiped = AddChild("edge");
  Connect(wiped, hub_);
  Collect(wiped, 5);
  EXPECT_THAT(LacksAt(hub_, "never_named[1m]", 25),
              ElementsAre("edge (10,20] lost: the source's data directory was wiped or replaced"));
  EXPECT_THAT(LacksAt(hub_, "a", 25), IsEmpty());
}

TEST_F(WarningsTest, AWipeLosesWhatAMeteredLinkHeldBack) {
  Prioritize(edge_, "vital");
  edge_.config.link.metered = true;
  Restart(edge_);
  Connect(edge_, hub_);
  Collect(edge_, 10, {"a", "vital"});
  edge_.Crash();
  Machine& wiped = AddChild("edge");
  Connect(wiped, hub_);
  Collect(wiped, 5);
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 25),
              ElementsAre("edge (10,20] lost: the source's data directory was wiped or replaced"));
}

TEST_F(WarningsTest, APartHasTheGapsOfSeriesThatAWipeHasRenumbered) {
  std::vector<Datum> wide;
  for (int number = 0; number <= 64; ++number) wide.push_back({"wide", number, now(), ToBits(1)});
  ASSERT_TRUE(edge_.Write(wide).ok());
  Pass(seconds(1));
  edge_.Crash();
  Machine& wiped = AddChild("edge");
  Pass(seconds(20));
  const std::vector<Datum> last{{"wide", 64, now(), ToBits(2)}};
  ASSERT_TRUE(wiped.Write(last).ok());
  EditChild(hub_, "edge", [](store::ChildStore& child) { replication::SetPaused(child, true); });
  Connect(wiped, hub_);
  Pass(seconds(1));
  EXPECT_THAT(LacksAt(hub_, R"(wide{n="64"})", 31), ElementsAre(HasSubstr("31] pending")));
  EXPECT_THAT(LacksAt(hub_, "a", 31), IsEmpty());
}

TEST_F(WarningsTest, AnAwayChildIsUnknownFromItsLastSampleUntilItIsRetired) {
  Cut(*link_);
  Pass(seconds(20));
  EXPECT_THAT(LacksAt(hub_, "never_named[1h]", 600), ElementsAre(Away("edge (10,30]")));
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 10), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, R"(a{child!="edge"})", 30), IsEmpty());
  Restart(hub_);
  EXPECT_THAT(LacksAt(hub_, "a", 30), ElementsAre(Away("edge (25,30]")));
  EXPECT_EQ(SettledAt(hub_)["edge"], 10);
  EditChild(hub_, "edge",
            [&](store::ChildStore& child) { replication::SetRetired(child, true, now()); });
  EXPECT_THAT(LacksAt(hub_, "a[1h]", 30), IsEmpty());
  EXPECT_EQ(SettledAt(hub_)["edge"], 30);
}

TEST_F(WarningsTest, ASampleFromTheFutureHidesNoOutage) {
  const std::vector<Datum> early{{"a", 0, now() + minutes(9), ToBits(1)}};
  ASSERT_TRUE(edge_.Write(early).ok());
  Pass(seconds(1));
  ASSERT_TRUE(hub_.node().SaveContacts(Millis(0)).ok());
  Cut(*link_);
  Pass(minutes(20));
  EXPECT_THAT(LacksAt(hub_, "a", 120), ElementsAre(Away("edge (115,120]")));
}

TEST_F(WarningsTest, AnEphemeralChildHasEndedAfterAnHour) {
  EditChild(edge_, "edge", MarkEphemeral);
  Pass(seconds(2));
  ASSERT_TRUE(hub_.node().SaveContacts(Millis(0)).ok());
  Cut(*link_);
  Pass(minutes(59));
  EXPECT_THAT(LacksAt(hub_, "a", 60), ElementsAre(Away("edge (55,60]")));
  Pass(minutes(2));
  EXPECT_THAT(LacksAt(hub_, "a", 60), IsEmpty());
}

TEST_F(WarningsTest, AnEphemeralChildFromASiblingHasEndedAnHourAfterItsLastSample) {
  EditChild(edge_, "edge", MarkEphemeral);
  hub_.config.has_siblings = true;
  Restart(hub_);
  FakeConnection& link = Connect(edge_, hub_);
  Pass(seconds(10));
  Cut(link);
  Machine& twin = AddParent("twin", {.has_siblings = true});
  JoinSiblings(hub_, twin);
  Pass(minutes(58));
  EXPECT_THAT(LacksAt(twin, "a", 60), ElementsAre(Away("edge (55,60]")));
  Pass(minutes(3));
  EXPECT_THAT(LacksAt(twin, "a", 60), IsEmpty());
}

TEST_F(WarningsTest, AnEphemeralChildWithAScheduleHasNotEndedBeforeItIsOverdue) {
  Cut(*link_);
  EditChild(hub_, "edge", [&](store::ChildStore& child) {
    MarkEphemeral(child);
    replication::EditUpstream(child).contact = {.time = now(), .expected_by = now() + hours(6)};
  });
  Restart(hub_);
  Pass(hours(6) + minutes(59));
  EXPECT_THAT(LacksAt(hub_, "a", 60), ElementsAre(Away("edge (55,60]")));
  Pass(minutes(2));
  EXPECT_THAT(LacksAt(hub_, "a", 60), IsEmpty());
}

TEST_F(WarningsTest, AChildIsUnknownWhileItAnnounces) {
  Cut(*link_);
  Collect(edge_, 10);
  Connect(edge_, hub_, {.delay = seconds(2)});
  Pass(seconds(5));
  ASSERT_TRUE(hub_.node().Status().children.at(0).connected);
  EXPECT_THAT(LacksAt(hub_, "a", 20),
              ElementsAre("edge (15,20] unknown: connected, but has not told of this time yet"));
}

TEST_F(WarningsTest, GatheredRowsAreUnknownThroughAChainToo) {
  edge_.config.link.send_interval = minutes(1);
  Restart(edge_);
  Machine& top = AddParent("top");
  Connect(edge_, hub_);
  Connect(hub_, top);
  Pass(Millis(500));
  Collect(edge_, 30);
  for (Machine* parent : {&hub_, &top}) {
    EXPECT_THAT(LacksAt(*parent, "a[1m]", 30),
                ElementsAre("edge (10,30] unknown: not delivered yet, under --send-interval"));
    EXPECT_EQ(SettledAt(*parent)["edge"], 10);
  }
  Collect(edge_, 35);
  for (Machine* parent : {&hub_, &top}) EXPECT_THAT(LacksAt(*parent, "a[1m]", 65), IsEmpty());
}

TEST_F(WarningsTest, AMeteredLinkWarnsUnlessTheSelectorProvesPriority) {
  Prioritize(edge_, R"({__name__=~"vital.*"})");
  edge_.config.link.metered = true;
  Restart(edge_);
  Machine& top = AddParent("top");
  Connect(edge_, hub_);
  Connect(hub_, top);
  Collect(edge_, 10, {"a", "vital_rpm", "never_named"});
  for (Machine* parent : {&hub_, &top}) {
    for (const std::string text : {"a", "never_named", R"({__name__=~".*rpm"})"}) {
      EXPECT_THAT(LacksAt(*parent, text, 20),
                  ElementsAre(StartsWith("edge (15,20] pending: the link is metered")));
    }
    EXPECT_THAT(LacksAt(*parent, "vital_rpm", 20), IsEmpty());
    EXPECT_THAT(LacksAt(*parent, "a", 9), IsEmpty());
  }
  ASSERT_TRUE(edge_.SetMetering(store::Metering::kOff).ok());
  Collect(edge_, 3);
  for (Machine* parent : {&hub_, &top}) EXPECT_THAT(LacksAt(*parent, "a[1m]", 23), IsEmpty());
}

TEST_F(WarningsTest, WhatIsHeldBackBelowStaysUnknownWhenThatParentIsGone) {
  Prioritize(edge_, "vital");
  edge_.config.link.metered = true;
  Restart(edge_);
  Machine& top = AddParent("top");
  Connect(edge_, hub_);
  Connect(hub_, top);
  Collect(edge_, 10, {"a", "vital"});
  Restart(top);
  EXPECT_THAT(LacksAt(top, "a", 18), ElementsAre(Away("edge (13,18]")));
  EXPECT_THAT(LacksAt(top, "a", 9), IsEmpty());

  Connect(hub_, top);
  ASSERT_TRUE(edge_.SetMetering(store::Metering::kOff).ok());
  Pass(seconds(5));
  Restart(top);
  EXPECT_THAT(LacksAt(top, "a[1m]", 20), IsEmpty());
}

TEST_F(WarningsTest, SeriesThatWaitForRoomArePendingAboveToo) {
  hub_.config.max_series_per_child = 4;
  Restart(hub_);
  Machine& top = AddParent("top");
  Connect(edge_, hub_);
  Connect(hub_, top);
  Collect(edge_, 10, {"a", "b", "c"});
  for (Machine* parent : {&hub_, &top}) {
    EXPECT_THAT(LacksAt(*parent, "c", 20),
                ElementsAre("edge (15,20] pending: new series wait for room under --max-series"));
  }
}

TEST_F(WarningsTest, TheTopOfAChainWarnsOfEitherLink) {
  Machine& top = AddParent("top");
  FakeConnection& upper = Connect(hub_, top);
  Pass(seconds(1));
  Cut(*link_);
  Collect(edge_, 9);
  EXPECT_THAT(LacksAt(top, "a[1m]", 20), ElementsAre(Away("edge (10,20]")));
  Connect(edge_, hub_);
  Pass(seconds(2));
  EXPECT_THAT(LacksAt(top, "a[1m]", 22), IsEmpty());
  Cut(upper);
  Collect(edge_, 8);
  EXPECT_THAT(LacksAt(top, "a[1m]", 30), ElementsAre(Away("edge (20,30]")));
}

TEST_F(WarningsTest, NoMomentOfACatchUpPassesForWholeAtTheTop) {
  Machine& top = AddParent("top");
  Connect(hub_, top, {Millis(50), 3000});
  Pass(seconds(2));
  Cut(*link_);
  std::vector<std::string> metrics(300);
  for (size_t i = 0; i < metrics.size(); ++i) metrics[i] = "m" + std::to_string(i);
  Collect(edge_, 3, metrics);
  const Time time = now();
  const Asked whole = Ask(edge_, R"(count({n="0"}))", time, time, Millis(0));
  Connect(edge_, hub_, {Millis(50), 30'000});
  Asked asked;
  for (int step = 0; step < 3000 && (asked.result != whole.result || !asked.shortfalls.empty());
       ++step) {
    Pass(Millis(20));
    asked = Ask(top, R"(count({n="0"}))", time, time, Millis(0));
    ASSERT_TRUE(asked.result == whole.result || !asked.shortfalls.empty()) << "at step " << step;
  }
  EXPECT_THAT(asked.Brief(), IsEmpty());
}

TEST_F(WarningsTest, WhatASiblingBringsIsKnown) {
  hub_.config.has_siblings = true;
  Restart(hub_);
  Machine& twin = AddParent("twin", {.has_siblings = true});
  JoinSiblings(hub_, twin);
  Connect(edge_, twin);
  Collect(edge_, 10);
  Pass(minutes(1));
  EXPECT_EQ(hub_.Read("edge"), edge_.Read("edge"));
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 20), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a[1m]", 30), ElementsAre(Away("edge (20,30]")));
}

TEST_F(WarningsTest, AShardWarnsUnlessTheQueryNamesOnlyItsChildren) {
  replication::Shard shard{.index = 0, .count = 2};
  if (!shard.Owns("edge")) shard.index = 1;
  std::string other = "x";
  while (shard.Owns(other)) other += "x";
  hub_.config.shard = shard;
  Restart(hub_);
  Connect(edge_, hub_);
  Pass(seconds(1));
  const std::string share = " (5,10] unknown: this parent is a shard, and holds only its share";
  EXPECT_THAT(LacksAt(hub_, "a", 10), ElementsAre(share));
  EXPECT_THAT(LacksAt(hub_, R"(a{child=~"edge.*"})", 10), ElementsAre(share));
  EXPECT_THAT(LacksAt(hub_, R"(a{child=~"edge|)" + other + R"("})", 10),
              ElementsAre(other + share));
  EXPECT_THAT(LacksAt(hub_, "a", 10, {other}), ElementsAre(other + share));
  EXPECT_THAT(LacksAt(hub_, R"(a{child="edge"})", 10), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, R"x(a{child=~"(edge)"})x", 10), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a", 10, {"edge"}), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a", 10, {.children = {"edge"}}), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "1 + 1", 10), IsEmpty());
  hub_.config.shard.copies = 2;
  EXPECT_THAT(LacksAt(hub_, "a", 10), IsEmpty());
}

TEST_F(WarningsTest, AnAddressThatNeverAnsweredMayHaveAnyChild) {
  hub_.node().NoteUnanswered({edge_.address()});
  EXPECT_THAT(LacksAt(hub_, "a", 10), IsEmpty());
  hub_.node().NoteUnanswered({edge_.address(), "far:7410"});
  EXPECT_THAT(LacksAt(hub_, "a", 10),
              ElementsAre("far:7410 (5,10] unknown: expected, but never connected"));
  EXPECT_THAT(LacksAt(hub_, R"(a{child="far"})", 10),
              ElementsAre("far (5,10] unknown: never connected to this service"));
  EXPECT_THAT(LacksAt(hub_, R"(a{child="edge"})", 10), IsEmpty());
  EXPECT_EQ(SettledAt(hub_), (std::map<std::string, int64_t>{{"", -1}, {"edge", 10}}));

  Machine& late = AddChild("late");
  hub_.node().NoteUnanswered({late.address()});
  Connect(late, hub_);
  Collect(late, 1);
  EXPECT_THAT(LacksAt(hub_, "a", 10), IsEmpty());
}

TEST_F(WarningsTest, AnEnrolledSiteIsUnknownUntilTheStoreHasIt) {
  hub_.node().board().SetWaitingSites({"edge", "shop"});
  for (const std::string text : {"a", R"(a{child="shop"})", R"(a{child=~"s.*"})"}) {
    EXPECT_THAT(LacksAt(hub_, text, 10),
                ElementsAre("shop (5,10] unknown: never connected to this service"));
  }
  for (const std::string text : {R"(a{child!="shop"})", R"(a{child="other"})"})
    EXPECT_THAT(LacksAt(hub_, text, 10), IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a", 10, {"edge"}), IsEmpty());
  EXPECT_EQ(SettledAt(hub_), (std::map<std::string, int64_t>{{"", -1}, {"edge", 10}}));
  EXPECT_EQ(SettledAt(hub_, "edge")[""], 10);

  hub_.node().board().SetWaitingSites({"edge"});
  EXPECT_THAT(LacksAt(hub_, "a", 10), IsEmpty());
  EXPECT_EQ(SettledAt(hub_)[""], 10);
}

TEST_F(WarningsTest, AllIsUnknownWhileASiblingIsUnheard) {
  Machine& twin = AddParent("twin", {.has_siblings = true});
  hub_.config.has_siblings = true;
  Restart(hub_);
  Connect(edge_, hub_);
  Pass(seconds(5));
  ASSERT_TRUE(hub_.node().NoteSiblings(std::vector{twin.address()}).ok());
  const std::string unheard = "(5,10] unknown: a sibling has yet to tell this parent what it holds";
  EXPECT_THAT(LacksAt(hub_, R"(a{child="edge"})", 10), ElementsAre("edge " + unheard));
  EXPECT_THAT(LacksAt(hub_, "a", 10), ElementsAre(HasSubstr(unheard)));
  EXPECT_EQ(SettledAt(hub_), (std::map<std::string, int64_t>{{"", -1}, {"edge", -1}}));

  JoinSiblings(hub_, twin);
  Pass(seconds(1));
  ASSERT_TRUE(hub_.node().NoteSiblings(std::vector{twin.address()}).ok());
  EXPECT_THAT(LacksAt(hub_, "a", 10), IsEmpty());
}

TEST_F(WarningsTest, ABoundCredentialLearnsNothingOfOthers) {
  Machine& secret = AddChild("secret");
  FakeConnection& link = Connect(secret, hub_);
  Collect(secret, 2);
  Cut(link);
  Collect(edge_, 8);
  hub_.node().NoteUnanswered({"far:7410"});
  EXPECT_THAT(LacksAt(hub_, "a", 20), testing::SizeIs(2));
  for (const std::string text : {"a", R"(a{child="secret"})", R"(a{child="far"})"}) {
    EXPECT_THAT(LacksAt(hub_, text, 20, {"edge"}), IsEmpty());
    EXPECT_THAT(LacksAt(hub_, text, 20, {"edge", {"secret"}}), IsEmpty());
  }
  EXPECT_THAT(Ask(hub_, "a[1m]", now(), now(), {}, {"edge", {"secret"}}).result, IsEmpty());
  EXPECT_THAT(LacksAt(hub_, "a", 20, {"secret"}), ElementsAre(Away("secret (15,20]")));
  EXPECT_EQ(SettledAt(hub_, "edge"), (std::map<std::string, int64_t>{{"", 20}, {"edge", 20}}));
}

class RaceTest : public WarningsTest {
 protected:
  std::vector<std::string> LacksAround(const std::function<void()>& event) {
    WatchedSource source(FleetOf(hub_), {}, now());
    const promql::Windows windows{.ends = {now()}, .width = minutes(1)};
    EXPECT_TRUE(source
                    .Select(Selector::Parse("a").value(), windows,
                            [](size_t /*series*/, size_t /*bytes*/) { return absl::OkStatus(); })
                    .ok());
    event();
    return Asked{.shortfalls = source.Finish().value()}.Brief();
  }
};

TEST_F(RaceTest, AGapThatIsFilledAfterTheSelectionCounts) {
  PauseThroughAnOutage();
  EXPECT_THAT(LacksAround([&] { Resume(); }),
              ElementsAre("edge (10,20] pending: yet to be fetched"));
}

TEST_F(RaceTest, ALossAfterTheSelectionCounts) {
  EXPECT_THAT(LacksAround([&] { Collect(edge_, 1); }), IsEmpty());
  EXPECT_THAT(LacksAround([&] { Evict(hub_, "edge", kDawn + seconds(4), GapReason::kEvicted); }),
              ElementsAre("edge (1,4] lost: --max-disk removed it"));
}

TEST_F(RaceTest, APartThatIsDroppedAfterTheSelectionCounts) {
  const auto drop = [&] {
    Evict(hub_, "edge", now(), GapReason::kEvicted, {.emptied_part_bytes = 0});
    ASSERT_TRUE(hub_.store().Read()->Find("edge")->catalog().empty());
  };
  EXPECT_THAT(LacksAround(drop), ElementsAre("edge (1,10] lost: --max-disk removed it"));
}

}  // namespace
}  // namespace gapless::query_api
