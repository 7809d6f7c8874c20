#include <random>

#include "tests/unit/coverage/coverage_rig.h"

namespace gapless::coverage {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

TEST_F(CoverageTest, AMonthShowsItsSilentDaysAndItsLostHourAndNothingElse) {
  Times times = Every(seconds(15), seconds(7), days(30));
  const auto remove = [&](Millis after, Millis before) {
    std::erase_if(times, [&](Millis time) { return after < time && time <= before; });
  };
  for (const int day : {3, 11, 20}) remove(days(day), days(day + 1));
  remove(days(25), days(25) + hours(1));
  Write("load", 0, times);
  rig_.Seal();
  const TimeRange lost = Range(days(25), days(25) + hours(1));
  AddGap("load", lost, GapReason::kDamaged);

  const auto silent = [](int day) {
    return Between(days(day) - seconds(8), days(day + 1) + seconds(7));
  };
  for (const std::optional<Millis> max_interval : {std::optional<Millis>(), {seconds(15)}}) {
    const Charts charts = Ask(Range(days(0), days(30)), max_interval);
    ASSERT_THAT(charts, ElementsAre(Key("load")));
    EXPECT_EQ(charts.at("load").samples, times.size());
    EXPECT_THAT(charts.at("load").spans, ElementsAre(silent(3), silent(11), silent(20),
                                                     Span{lost, Cause::Of(GapReason::kDamaged)}));
    EXPECT_LE(decoded_blocks_, 4);
  }
}

TEST_F(CoverageTest, OnlyBlocksThatTheIndexLeavesOpenAreDecoded) {
  for (const int dimension : {0, 1}) Write("load", dimension, Every(seconds(1), {}, days(1)));
  rig_.Seal();
  EXPECT_EQ(Ask(kAllTime)["load"].samples, 2 * 86'401);
  EXPECT_EQ(decoded_blocks_, 0);
  EXPECT_EQ(Ask(kAllTime, {}, {R"({dimension="1"})"})["load"].samples, 86'401);
  EXPECT_EQ(decoded_blocks_, 0);
  EXPECT_EQ(Ask(Range(hours(1), hours(20)))["load"].samples, 2 * 19 * 3600);
  EXPECT_EQ(decoded_blocks_, 2);
}

TEST_F(CoverageTest, ASilenceIsJudgedWholeWhereverTheRangeCutsIt) {
  Write("load", 0, Every(minutes(1), {}, hours(1)));
  Write("load", 0, Every(minutes(1), hours(5), hours(6)));
  for (int round = 0; round < 2; ++round, rig_.Seal()) {
    for (const TimeRange range : {Range(hours(2), hours(3)), Range(hours(5) - seconds(2), hours(6)),
                                  Range(minutes(30), hours(1) + seconds(1))}) {
      EXPECT_THAT(Ask(range)["load"].spans,
                  ElementsAre(Span{Between(hours(1), hours(5)).range.Intersect(range), kSilence}));
    }
    EXPECT_THAT(Ask(Range(seconds(61), seconds(62)))["load"].spans, IsEmpty());
    EXPECT_THAT(Ask(Range(-hours(1), hours(7)), hours(4))["load"].spans, IsEmpty());
    EXPECT_THAT(Ask(Range(-hours(1), hours(7)))["load"].spans,
                ElementsAre(Between(-hours(1), {}, kNotCollected), Between(hours(1), hours(5)),
                            Span{Range(hours(6), hours(7)), kNotCollected}));
  }
}

TEST_F(CoverageTest, EachChartHasItsOwnCadence) {
  std::mt19937 random(1);
  Times jittery = Every(seconds(10), {}, days(2));
  for (Millis& time : jittery) time += Millis(random() % 2000);
  const std::map<std::string, Times> charts{{"hourly", Every(hours(1), {}, days(60))},
                                            {"daily", Every(days(1), {}, days(60))},
                                            {"jittery", jittery}};
  for (auto [name, times] : charts) {
    times.erase(times.begin() + 30);
    Write(name, 0, times);
  }
  Write("slower", 0, Every(seconds(1), {}, hours(3)));
  Write("slower", 0, Every(minutes(1), hours(3) + minutes(1), days(2)));
  // Each container has times of its own.
  for (int i = 0; i < 3; ++i) Write("staggered", i, Every(seconds(15), Millis(40 * i), hours(9)));

  for (int round = 0; round < 2; ++round, rig_.Seal()) {
    for (const auto& [name, times] : charts) {
      EXPECT_THAT(Ask(Range(times.front(), times.back()))[name].spans,
                  ElementsAre(Between(times[29], times[31])));
    }
    EXPECT_THAT(Ask(Range({}, days(2)))["slower"].spans, IsEmpty());
    EXPECT_THAT(Ask(Range({}, hours(9)))["staggered"].spans, IsEmpty());
  }
}

TEST_F(CoverageTest, AChartOfManyPartsIsSilentOnlyWhereAllOfThemAre) {
  // A new series each minute, and none for ten minutes after the second part.
  for (int i = 0; i < 300; ++i) {
    if (i >= 128 && i < 138) continue;
    Write("pods", i, Every(seconds(15), minutes(i), minutes(i) + seconds(45)));
    if (i == 200) rig_.Seal();
  }
  const TimeRange range = Range(-seconds(1), minutes(300));
  const ChartCoverage all = Ask(range)["pods"];
  EXPECT_EQ(all.samples, 290 * 4);
  EXPECT_THAT(all.spans, ElementsAre(Between(minutes(127) + seconds(45), minutes(138))));

  const ChartCoverage two = Ask(range, {}, {R"({dimension=~"0|299"})"})["pods"];
  EXPECT_EQ(two.samples, 8);
  EXPECT_THAT(two.spans, ElementsAre(Between(seconds(45), minutes(299))));
}

TEST_F(CoverageTest, ALateSampleSplitsASilenceAndAFewRowsDoNotHideOne) {
  Write("load", 0, Every(seconds(10), {}, days(1)));
  Write("load", 0, Every(seconds(10), days(5), days(6)));
  rig_.Seal();
  Write("load", 0, {days(2), days(3), days(6) + seconds(10), days(9)});
  EXPECT_THAT(Ask(Range({}, days(9)))["load"].spans,
              ElementsAre(Between(days(1), days(2)), Between(days(2), days(3)),
                          Between(days(3), days(5)), Between(days(6) + seconds(10), days(9))));
}

TEST_F(CoverageTest, ASilenceIsTheTargetsOnlyWhileItsUpIsZero) {
  const Millis scrape = seconds(15);
  for (const char* metric : {"up", "load"}) {
    Write(metric, 0, Every(scrape, {}, hours(1) - scrape));
    Write(metric, 0, Every(scrape, hours(4), hours(5)));
  }
  Write("load", 0, {hours(1)}, kStaleMarkerBits);
  // Nothing at all is collected in the third hour.
  Write("up", 0, Every(scrape, hours(1), hours(2)), ToBits(0));
  Write("up", 0, Every(scrape, hours(3), hours(4) - scrape), ToBits(0));
  Write("other", 0, Every(scrape, {}, hours(1)), ToBits(1), "db");
  Write("other", 0, Every(scrape, hours(4), hours(5)), ToBits(1), "db");

  const Cause down{State::kSilent, Reason::kTargetDown};
  for (int round = 0; round < 2; ++round, rig_.Seal()) {
    Charts charts = Ask(Range({}, hours(5)));
    EXPECT_THAT(charts["load"].spans,
                ElementsAre(Span{Range(hours(1), hours(2)), down}, Between(hours(2), hours(3)),
                            Between(hours(3) - Millis(1), hours(4), down)));
    EXPECT_EQ(charts["load"].samples, 2 * 240 + 1);
    EXPECT_THAT(charts["up"].spans, ElementsAre(Between(hours(2), hours(3))));
    EXPECT_THAT(charts["other"].spans, ElementsAre(Between(hours(1), hours(4))));
  }
}

TEST_F(CoverageTest, EveryGapReasonShowsWithItsStateAndHidesTheSilenceUnderIt) {
  for (int number = 1; const auto reason = GapReasonFrom(number); ++number) {
    const std::string metric = "m" + std::to_string(number);
    Write(metric, 0, Every(minutes(1), {}, hours(1)));
    Write(metric, 0, Every(minutes(1), hours(4), hours(5)));
    const TimeRange gap = Range(hours(1) + seconds(20), hours(2));
    AddGap(metric, gap, *reason);
    const std::vector<Span> spans = Ask(Range({}, hours(5)))[metric].spans;
    ASSERT_THAT(spans, ElementsAre(Span{gap, Cause::Of(*reason)}, Between(hours(2), hours(4))));
    EXPECT_EQ(Raw(spans[0].value.state),
              reason == GapReason::kExpired ? Raw(State::kRemoved) : Raw(StateOf(*reason)));
  }
}

TEST_F(CoverageTest, AGapThatNamesNoChartShowsForTheChildAndWhereAChartHasNoSamples) {
  Write("whole", 0, Every(minutes(1), {}, hours(5)));
  Write("broken", 0, Every(minutes(1), {}, hours(1)));
  Write("broken", 0, Every(minutes(1), hours(2), hours(5)));
  const Span lost{Range(hours(1), hours(2) - seconds(9)), Cause::Of(GapReason::kSourceWiped)};
  rig_.With(kChild, [&](store::ChildStore& child) {
    child.AddNamelessLoss(lost.range, GapReason::kSourceWiped);
  });
  Charts charts = Ask(Range({}, hours(5)));
  EXPECT_THAT(charts[""].spans, ElementsAre(lost));
  EXPECT_THAT(charts["broken"].spans, ElementsAre(lost));
  EXPECT_THAT(charts["whole"].spans, IsEmpty());
}

TEST_F(CoverageTest, WhatRetentionRemovedSaysSo) {
  Write("load", 0, Every(minutes(1), {}, hours(9)));
  Write("ended", 0, Every(minutes(1), {}, hours(1)));
  rig_.Seal();
  rig_.With(kChild, [&](store::ChildStore& child) {
    const auto cutoff = store::Cutoff::At(kStart + hours(4));
    ASSERT_TRUE(child.Evict(cutoff, GapReason::kExpired).value().is_done);
  });
  const Cause expired{State::kRemoved, Reason::kExpired};
  Charts charts = Ask(Range({}, hours(9)));
  EXPECT_THAT(charts, ElementsAre(Key(""), Key("load")));
  EXPECT_THAT(charts[""].spans, ElementsAre(Span{Range({}, hours(1)), expired}));
  EXPECT_THAT(charts["load"].spans, ElementsAre(Span{Range({}, hours(4)), expired}));
  EXPECT_EQ(charts["load"].samples, 300);
}

TEST_F(CoverageTest, ASeriesThatExpiresBeforeOthersOfItsPartSaysSo) {
  for (const int dimension : {0, 1}) Write("load", dimension, Every(minutes(1), {}, hours(9)));
  rig_.With(kChild, [&](store::ChildStore& child) {
    const store::Cutoff cutoff{kStart - hours(1), kStart + hours(4),
                               [](const store::Part& /*part*/, const Labels& series) {
                                 return kStart + hours(series.Get("dimension") == "0" ? 4 : -1);
                               }};
    ASSERT_TRUE(child.Evict(cutoff, GapReason::kExpired).value().is_done);
  });
  EXPECT_THAT(Ask(Range({}, hours(9)), {}, {R"({dimension="0"})"})["load"].spans,
              ElementsAre(Span{Range({}, hours(4)), {State::kRemoved, Reason::kExpired}}));
  EXPECT_THAT(Ask(Range({}, hours(9)), {}, {R"({dimension="1"})"})["load"].spans, IsEmpty());
}

TEST_F(CoverageTest, TimeThatACopyHasNotHeardOfIsUnknown) {
  Write("load", 0, Every(minutes(1), {}, hours(3)));
  Write("ended", 0, Every(minutes(1), {}, hours(1)));
  rig_.With(kChild, [](store::ChildStore& child) {
    child.EditState().upstream.emplace();
    child.replica().EditProgress().announced_until = kStart + hours(2);
  });
  now_ = kStart + days(1);
  const Span unheard{Range(hours(2), days(1)), {State::kUnknown, Reason::kNotHeard}};
  Charts away = Ask(kAllTime, days(7));
  EXPECT_THAT(away[""].spans, ElementsAre(unheard));
  EXPECT_THAT(away["load"].spans, ElementsAre(unheard)) << "though it has samples there";
  EXPECT_THAT(Ask(kAllTime)["ended"].spans,
              ElementsAre(Span{Range(hours(1), hours(2)), kNotCollected}, unheard));

  status_.children.push_back({.child = kChild, .connected = true, .completion = 1});
  EXPECT_THAT(Ask(Range({}, hours(9)))["load"].spans,
              ElementsAre(Span{Range(hours(3), hours(9)), kNotCollected}));
  // The child may be gathering rows for its next round.
  now_ = kStart + hours(3);
  EXPECT_THAT(Ask(Range({}, hours(9)))["load"].spans,
              ElementsAre(Span{Range(hours(2), hours(9)), {State::kUnknown, Reason::kTooRecent}}));
}

TEST_F(CoverageTest, AnOpenRangeOfALiveChildEndsAtItsNewestSample) {
  Write("load", 0, Every(seconds(1), {}, hours(1)));
  now_ = kStart + hours(1) + seconds(5);
  Charts charts = Ask(kAllTime);
  EXPECT_THAT(charts, ElementsAre(Key("load")));
  EXPECT_EQ(charts["load"].range, Range(-Millis(1), hours(1)));
  EXPECT_THAT(charts["load"].spans, IsEmpty());
}

TEST_F(CoverageTest, PastTheLimitOfSpansTheRestIsUnknownAndCanBeAskedFor) {
  const int silences = 25'000;
  Write("load", 0, Every(seconds(1), {}, seconds(silences)));
  rig_.Seal();
  int found = 0;
  for (TimeRange rest = Range(-Millis(1), seconds(silences));;) {
    const ChartCoverage chart = Ask(rest, Millis(500))["load"];
    EXPECT_EQ(chart.samples, (rest.length().count() + 999) / 1000);
    ASSERT_LE(chart.spans.size(), kMaxSpansPerChart + 1);
    for (const Span& span : chart.spans) {
      if (span.value.state == State::kUnknown) continue;
      ASSERT_EQ(span, Between(seconds(found), seconds(found + 1)));
      ++found;
    }
    if (chart.spans.back().value.reason != Reason::kTooManySpans) break;
    EXPECT_EQ(chart.spans.back().range.before, rest.before);
    rest = chart.spans.back().range;
  }
  EXPECT_EQ(found, silences);
}

TEST_F(CoverageTest, APartThatTakesManyTurnsIsCountedOnceThoughItIsSealedMeanwhile) {
  const Rows rows{.metrics = 1, .dimensions = 40, .count = 70'000};
  rig_.Add(rows);
  // No block is full any more, and one series is not chosen.
  rig_.Add({.metrics = 1, .dimensions = 1, .after = kStart + Millis(500), .count = rows.count});
  Question question = QuestionOf(kAllTime, minutes(1), {R"({dimension!="7"})"});
  question.query.range.before = rows.last();
  int turns = 0;
  question.is_cancelled = [&] {
    if (++turns > 3) rig_.Seal();
    return false;
  };
  Survey survey(rig_.store(), status_, question);
  const ChartCoverage chart = survey.Next().value().value();
  EXPECT_GT(turns, 3);
  EXPECT_EQ(chart.samples, 40 * rows.count - 1);
  EXPECT_THAT(chart.spans, IsEmpty());
}

TEST_F(CoverageTest, ASurveyGoesOnFromAnyEntryAndCanBeCancelled) {
  for (const char* child : {"a", "b"}) {
    rig_.Add({.metrics = 70, .dimensions = 70, .count = 1}, child);
    rig_.With(child, [](store::ChildStore& store) {
      store.AddNamelessLoss(Range(hours(1), hours(2)), GapReason::kDamaged);
    });
  }
  Question question = QuestionOf(kAllTime, {}, {});
  std::vector<ChartCoverage> all;
  for (Survey survey(rig_.store(), status_, question); const auto chart = survey.Next().value();) {
    all.push_back(*chart);
  }
  ASSERT_EQ(all.size(), 2 * 71);
  for (size_t i = 0; i + 1 < all.size(); ++i) {
    EXPECT_EQ(all[i].samples, i % 71 == 0 ? 0 : 70);
    Survey survey(rig_.store(), status_, question, all[i].position);
    EXPECT_EQ(survey.Next().value().value().chart, all[i].chart);
    EXPECT_EQ(survey.Next().value().value().chart, all[i + 1].chart);
  }
  question.is_cancelled = [] { return true; };
  EXPECT_TRUE(absl::IsCancelled(Survey(rig_.store(), status_, question).Next().status()));
}

}  // namespace
}  // namespace gapless::coverage
