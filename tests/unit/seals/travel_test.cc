// How seals are stored, and how they get from store to store.

#include "common/store/format/shared_records.h"
#include "tests/unit/seals/seals_rig.h"

namespace gapless::seals {
namespace {

using TravelTest = SealsTest;

Seal SealOfDay(int day, uint64_t origin = 1) {
  return {.origin = StoreId{origin},
          .span = Days(day),
          .made = Days(day).before,
          .off = {{kDayZero + days(day), kDayZero + days(day) + hours(1)}},
          .tally = {{0, {5, 6}}, {kSealGroups - 1, {7, UINT64_MAX}}},
          .is_partial = true};
}

TEST(SealRecordTest, RefusesWhatNoNotaryMakes) {
  EXPECT_EQ(store::DecodeSeal(store::EncodeSeal(SealOfDay(0))).value(), SealOfDay(0));
  for (void (*spoil)(Seal&) : std::initializer_list<void (*)(Seal&)>{
           [](Seal& seal) { seal.span.before += Millis(1); }, [](Seal& seal) { seal.span = {}; },
           [](Seal& seal) { seal.made = Time::max(); }, [](Seal& seal) { seal.off = {Days(1)}; },
           [](Seal& seal) { seal.off.resize(kMaxOffSpansPerSeal + 1, Days(0)); },
           [](Seal& seal) { seal.tally[kSealGroups] = {1, 1}; },
           [](Seal& seal) { seal.tally[9] = {}; }}) {
    Seal seal = SealOfDay(0);
    spoil(seal);
    EXPECT_TRUE(absl::IsDataLoss(store::DecodeSeal(store::EncodeSeal(seal)).status()));
  }
}

TEST_F(TravelTest, TheTableKeepsOneForEachDayAndOriginAndNeverAPoorerOne) {
  Write(Hourly(Days(0)));
  const auto put = [&](const Seal& seal) {
    Edit(edge_, [&](store::ChildStore& child) { ASSERT_OK(child.PutSeal(seal)); });
  };
  for (const Seal& seal : {SealOfDay(1, 2), SealOfDay(1), SealOfDay(0)}) put(seal);
  const std::vector<Seal> all{SealOfDay(0), SealOfDay(1), SealOfDay(1, 2)};

  Seal next = SealOfDay(0);
  next.tally[1] = {1, 1};
  put(next);
  next.made += seconds(1);
  next.tally[0].samples = 4;
  put(next);
  EXPECT_EQ(SealsOf(edge_), all);

  next.deletions = 9;
  put(next);
  EXPECT_EQ(SealsOf(edge_).front(), next);
}

TEST_F(TravelTest, TheTableGivesItsNewsInPieces) {
  Collect(Days(0, 5));
  const store::ReadView view = edge_.store().Read().value();
  size_t count = 0;
  for (std::optional since = Revision{0}; since; ++count) {
    const auto news = view.Find("edge")->seals().StoredAfter(*since, 1).value();
    ASSERT_EQ(news.seals.size(), 1);
    since = news.until;
  }
  EXPECT_EQ(count, 5);
}

TEST_F(TravelTest, SealsAndTheirRenewalsReachAParentAbove) {
  Machine& top = cluster_.Add("top");
  top.Start();
  Collect(Days(0, 3));
  cluster_.Connect(&hub_, &top);
  Replicate();
  ASSERT_EQ(SealsOf(top).size(), 3);
  EXPECT_EQ(SealsOf(top), SealsOf(edge_));

  Write({{"a", 7, kDayZero + hours(2), 1}});
  SealAll();
  cluster_.RunFor(minutes(1));
  EXPECT_EQ(SamplesOf(SealsOf(top).front()), kSamplesPerDay + 1);
}

TEST_F(TravelTest, AWipedParentGetsThemFromItsSibling) {
  Machine& twin = cluster_.Add("twin", {.has_siblings = true});
  twin.Start();
  Collect(Days(0, 3));
  Replicate();
  const std::vector<Seal> seals = SealsOf(edge_);
  edge_.Crash();
  cluster_.Connect(&hub_, &twin, {}, replication::Role::kReceiver, /*is_sibling=*/true);
  cluster_.RunFor(minutes(5));
  EXPECT_EQ(SealsOf(twin), seals);
}

TEST_F(TravelTest, ABundleCarriesThem) {
  Collect(Days(0, 3));
  ASSERT_OK(hub_.TakeBundle(edge_.MakeBundle("hub").value()).status());
  ASSERT_EQ(SealsOf(hub_).size(), 3);
  EXPECT_EQ(SealsOf(hub_), SealsOf(edge_));
}

TEST_F(TravelTest, TheyWaitWhileTheLinkIsMetered) {
  Write(Hourly(Days(0)));
  Replicate();
  ASSERT_OK(edge_.SetMetering(store::Metering::kOn));
  edge_.wall_clock = kDayZero + days(1);
  SealAll();
  cluster_.RunFor(minutes(10));
  EXPECT_THAT(SealsOf(hub_), testing::IsEmpty());

  ASSERT_OK(edge_.SetMetering(store::Metering::kOff));
  cluster_.RunFor(minutes(1));
  EXPECT_EQ(SealsOf(hub_).size(), 1);
}

TEST_F(TravelTest, TheyWaitForTheNextRoundOfALinkThatSleeps) {
  edge_.Crash();
  edge_.config.link.send_interval = minutes(30);
  Start();
  Write(Hourly(Days(0)));
  Replicate();
  edge_.wall_clock = kDayZero + days(1);
  SealAll();
  cluster_.RunFor(minutes(20));
  EXPECT_THAT(SealsOf(hub_), testing::IsEmpty());
  cluster_.RunFor(minutes(15));
  EXPECT_EQ(SealsOf(hub_).size(), 1);
}

}  // namespace
}  // namespace gapless::seals
