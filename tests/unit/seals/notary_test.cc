#include "common/seals/notary.h"

#include "common/seals/sweep.h"
#include "tests/unit/seals/seals_rig.h"

namespace gapless::seals {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class NotaryTest : public SealsTest {
 protected:
  // As a first sealing of all that the child holds would count it.
  Tally Recount(TimeRange span) {
    const std::array spans{span};
    return TallySpans(edge_.store(), {"edge", span}, spans, [] { return true; })
        .value()
        .of_spans[0];
  }
};

TEST_F(NotaryTest, SealsThePastByDaysAndTilesTheEmptyOnes) {
  Write(Hourly(Days(0, 2)));
  Write(Hourly(Days(19)));
  edge_.wall_clock = kDayZero + days(21);
  Tick();

  const std::vector<Seal> seals = SealsOf(edge_);
  ASSERT_EQ(seals.size(), 20);
  EXPECT_EQ(seals.front().span.first(), kDayZero + minutes(30));
  EXPECT_EQ(seals.back().span.before, kDayZero + days(20) - minutes(30));
  for (int day = 0; day < 20; ++day) {
    EXPECT_EQ(SamplesOf(seals[day]), day < 2 || day == 19 ? kSamplesPerDay : 0) << day;
    EXPECT_FALSE(seals[day].is_partial);
    EXPECT_TRUE(day == 0 || day == 19 || seals[day].span == Days(day)) << day;
  }
}

TEST_F(NotaryTest, TheTallyDependsOnSeriesTimesAndValuesAlone) {
  Collect(Days(0));
  const Tally sealed = SealsOf(edge_).at(0).tally;
  const auto tally_of = [&](std::vector<Datum> data) {
    Machine& other = cluster_.Add("edge");
    other.Start();
    std::ranges::reverse(data);
    EXPECT_OK(other.Write(data).status());
    EXPECT_OK(other.Seal("edge"));
    const std::array spans{Days(0)};
    return TallySpans(other.store(), {"edge", Days(0)}, spans, [] { return true; })->of_spans[0];
  };
  EXPECT_EQ(tally_of(Hourly(Days(0))), sealed);
  for (void (*change)(std::vector<Datum>&) : std::initializer_list<void (*)(std::vector<Datum>&)>{
           [](std::vector<Datum>& data) { data[0].bits ^= uint64_t{1} << 63; },
           [](std::vector<Datum>& data) { data[0].time += Millis(1); },
           [](std::vector<Datum>& data) { data[0].number = 2; },
           [](std::vector<Datum>& data) { std::swap(data[0].bits, data[1].bits); }}) {
    std::vector<Datum> data = Hourly(Days(0));
    change(data);
    EXPECT_NE(tally_of(data), sealed);
  }
}

// Worked out apart from this code, by the formula in docs/storage-format.md. Stored seals depend on
// it.
TEST_F(NotaryTest, TheHashIsTheDocumentedOne) {
  Write({{"load", 3, kDayZero, ToBits(1.5)}, {"load", 3, kDayZero + seconds(1), ToBits(-2)}});
  EXPECT_EQ(Recount(Days(0)), Tally({{102, {2, 0x1287b1056024dc23}}}));
}

TEST_F(NotaryTest, ExtendsThePresentDayHourlyAndLeavesTheLastMinutes) {
  std::vector<Time> made;
  for (int minute = 1; minute <= 200; ++minute) {
    std::vector<Datum> row;
    row.reserve(10);
    for (int number = 0; number < 10; ++number)
      row.push_back({"a", number, kDayZero + minutes(minute), 1});
    Write(row);
    Tick(minutes(1));
    for (const Seal& seal : SealsOf(edge_)) {
      if (!made.empty() && made.back() == seal.made) continue;
      made.push_back(seal.made);
      EXPECT_EQ(seal.span.before, edge_.wall_clock - Notary::kSettlingTime);
      EXPECT_EQ(seal.tally, Recount(seal.span));
    }
  }
  EXPECT_THAT(made, ElementsAre(kDayZero + minutes(3), kDayZero + minutes(63),
                                kDayZero + minutes(123), kDayZero + minutes(183)));
}

TEST_F(NotaryTest, AChildWithFewSamplesRenewsSeldomButClosesEachDayAtOnce) {
  std::set<Time> made;
  for (int hour = 0; hour < 49; ++hour) {
    Write(Hourly(TimeRange::Closed(kDayZero + hours(hour), kDayZero + hours(hour) + minutes(59))));
    Tick(hours(1));
    if (hour >= 24) made.insert(SealsOf(edge_).back().made);
    EXPECT_TRUE(hour != 24 || SealsOf(edge_).front().span.before == Days(0).before);
  }
  EXPECT_LE(made.size(), 6);
}

TEST_F(NotaryTest, AnIdleChildWritesNothing) {
  Collect(Days(0));
  const uint64_t commits = edge_.store().stats().commits;
  for (int i = 0; i < 100; ++i) Tick(hours(1));
  EXPECT_EQ(edge_.store().stats().commits, commits);
}

TEST_F(NotaryTest, ALateWriteRenewsItsDayAloneEvenAfterACrash) {
  Collect(Days(0, 3));
  const std::vector<Seal> before = SealsOf(edge_);
  Write({{"a", 7, kDayZero + days(1) + seconds(5), 1}});
  edge_.Crash();
  Start();
  Tick();
  Tick();

  const std::vector<Seal> after = SealsOf(edge_);
  EXPECT_EQ(after[0], before[0]);
  EXPECT_EQ(after[2], before[2]);
  EXPECT_EQ(SamplesOf(after[1]), kSamplesPerDay + 1);
  EXPECT_EQ(after[1].tally, Recount(Days(1)));
}

TEST_F(NotaryTest, AnImportOfOlderDaysLeavesNoDayWithoutASeal) {
  Collect(Days(10));
  Write(Hourly(Days(2)));
  SealAll();
  const std::vector<Seal> seals = SealsOf(edge_);
  ASSERT_EQ(seals.size(), 9);
  for (size_t i = 1; i < seals.size(); ++i)
    EXPECT_EQ(seals[i].span.after, seals[i - 1].span.before);
}

TEST_F(NotaryTest, LateWritesThatGoOnAreSealedEverMoreSeldom) {
  Collect(Days(0));
  std::set<Time> made;
  for (int second = 1; second <= 1000; ++second) {
    Write({{"a", 7, kDayZero + hours(1) + seconds(second), 1}});
    Tick();
    made.insert(SealsOf(edge_).front().made);
  }
  EXPECT_LE(made.size(), 11);
  Tick(Notary::kShortestRenewal);
  EXPECT_EQ(SamplesOf(SealsOf(edge_).front()), kSamplesPerDay + 1000);
}

TEST_F(NotaryTest, AWriteDuringTheCountIsSealedNextTime) {
  Write(Hourly(Days(0)));
  edge_.wall_clock = kDayZero + days(2);
  int steps = 0;
  ASSERT_OK(notary_->SealAll(edge_.wall_clock, [&] {
    if (++steps == 2) Write({{"a", 0, kDayZero + hours(2), 1}});
    return true;
  }));
  SealAll();
  EXPECT_EQ(SamplesOf(SealsOf(edge_).at(0)), kSamplesPerDay + 1);
}

TEST_F(NotaryTest, ARenewalKeepsWhatHasExpiredSince) {
  Collect(Days(0, 2));
  const Seal old = SealsOf(edge_).front();
  Expire(edge_, kDayZero + hours(12));
  Write({{"c", 0, kDayZero + hours(20), 1}});
  SealAll();

  Seal renewed = SealsOf(edge_).front();
  EXPECT_EQ(renewed.tally.erase(GroupOf("c")), 1);
  EXPECT_EQ(renewed.tally, old.tally);
  EXPECT_FALSE(renewed.is_partial);
}

TEST_F(NotaryTest, ARenewalDoesNotSealDamage) {
  Collect(Days(0));
  const Fingerprint sound = SealsOf(edge_).front().tally.at(GroupOf("a"));
  Spoil(edge_, 3, FlipValue);
  Write({{"b", 0, kDayZero + hours(20), 1}});
  SealAll();
  EXPECT_EQ(SealsOf(edge_).front().tally.at(GroupOf("a")), sound);
}

TEST_F(NotaryTest, ADayThatHadBegunToExpireIsSealedAsPartial) {
  Write(Hourly(Days(0, 4)));
  Expire(edge_, kDayZero + days(1) + hours(12));
  edge_.wall_clock = kDayZero + days(5);
  Tick();
  std::vector<bool> partial;
  for (const Seal& seal : SealsOf(edge_)) partial.push_back(seal.is_partial);
  EXPECT_THAT(partial, ElementsAre(true, false, false));
}

TEST_F(NotaryTest, ADeletionIsSealedOnceItIsCarriedOut) {
  Collect(Days(0, 3));
  const std::vector<Seal> before = SealsOf(edge_);
  Delete(edge_, "a", Days(1));
  SealAll();
  EXPECT_EQ(SealsOf(edge_), before);

  edge_.KeepHouse();
  SealAll();
  const std::vector<Seal> after = SealsOf(edge_);
  EXPECT_EQ(after[0], before[0]);
  EXPECT_EQ(after[1].deletions, 77);
  EXPECT_EQ(after[1].tally, Tally({*before[1].tally.find(GroupOf("b"))}));
}

TEST_F(NotaryTest, ADeletionCannotRenewADayThatHasExpired) {
  Collect(Days(0, 2));
  const Seal old = SealsOf(edge_).front();
  Expire(edge_, kDayZero + hours(12));
  Delete(edge_, "a", Days(0));
  edge_.KeepHouse();
  SealAll();
  EXPECT_EQ(SealsOf(edge_).front(), old);
}

TEST_F(NotaryTest, RecordsWhenTheChildWasOff) {
  Collect(Days(0));
  edge_.Crash();
  edge_.wall_clock = kDayZero + days(2) + hours(6);
  Start();
  Collect(Days(3));

  const std::vector<Seal> seals = SealsOf(edge_);
  EXPECT_THAT(seals[0].off,
              ElementsAre(TimeRange{kDayZero + days(1) - minutes(30), Days(0).before}));
  EXPECT_THAT(seals[1].off, ElementsAre(Days(1)));
  EXPECT_THAT(seals[2].off, ElementsAre(TimeRange{Days(2).after, kDayZero + days(2) + hours(6)}));
  EXPECT_THAT(seals[3].off, IsEmpty());
}

TEST_F(NotaryTest, SealsGoWithTheLastSamplesOfTheirDay) {
  Collect(Days(0, 4));
  Edit(edge_, [&](store::ChildStore& /*child*/) {
    edge_.transaction().SetRetentionTime(kDayZero + days(4));
  });
  ASSERT_OK(SweepSeals(edge_.store(), days(1)));
  EXPECT_EQ(SealsOf(edge_).size(), 4);

  Expire(edge_, kDayZero + days(2) + hours(1));
  ASSERT_OK(SweepSeals(edge_.store(), Retention()));
  EXPECT_EQ(SealsOf(edge_).size(), 4);
  ASSERT_OK(SweepSeals(edge_.store(), days(1)));
  ASSERT_EQ(SealsOf(edge_).size(), 2);
  EXPECT_EQ(SealsOf(edge_).front().span, Days(2));
}

}  // namespace
}  // namespace gapless::seals
