// The reasons that come from what is known of the child: off, deleted and retired.

#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"
#include "tests/unit/coverage/coverage_rig.h"

namespace gapless::coverage {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class FactsTest : public CoverageTest {
 protected:
  static constexpr Cause kOff{State::kSilent, Reason::kChildOff};
  static constexpr Cause kDeleted{State::kRemoved, Reason::kDeleted};

  void BecomeCopy(Millis announced_until) {
    rig_.With(kChild, [&](store::ChildStore& child) {
      replication::EditUpstream(child);
      child.replica().EditProgress().announced_until = kStart + announced_until;
    });
  }

  void Delete(const std::vector<Matcher>& matchers, TimeRange range) {
    rig_.With(kChild, [&](store::ChildStore& child) {
      child.Decide({.deletions = {Deletion::Of(++deletions_, range, {matchers}).value()}});
    });
    rig_.Tick();
  }

  const TimeRange range_ = Range(Millis(0), minutes(30));
  uint64_t deletions_ = 0;
};

TEST_F(FactsTest, AChildKnowsWhenItWasOffAndAnImportFillsThatTime) {
  Write("m", 0, Every(minutes(1), minutes(1), minutes(10)));
  rig_.wall_clock = kStart + minutes(20) - seconds(5);
  rig_.Reopen();
  Write("m", 0, Every(minutes(1), minutes(20), minutes(30)));
  Write("imported", 0, Every(minutes(1), minutes(1), minutes(30)));

  Charts charts = Ask(range_, minutes(1));
  EXPECT_THAT(charts["m"].spans, ElementsAre(Between(minutes(10), minutes(20), kOff)));
  EXPECT_THAT(charts["imported"].spans, IsEmpty());
  EXPECT_FALSE(charts.contains(""));
}

TEST_F(FactsTest, ACopyKnowsItFromTheSeals) {
  Write("m", 0, Every(minutes(1), minutes(1), minutes(10)));
  Write("m", 0, Every(minutes(1), minutes(20), minutes(30)));
  BecomeCopy(minutes(30));
  EXPECT_THAT(Ask(range_, minutes(1))["m"].spans, ElementsAre(Between(minutes(10), minutes(20))));

  rig_.With(kChild, [&](store::ChildStore& child) {
    ASSERT_OK(child.PutSeal({.span = range_, .off = {Range(minutes(10), minutes(15))}}));
  });
  EXPECT_THAT(
      Ask(range_, minutes(1))["m"].spans,
      ElementsAre(Span{Range(minutes(10), minutes(15)), kOff}, Between(minutes(15), minutes(20))));
}

TEST_F(FactsTest, ASpanIsDeletedOnlyWhereEveryChosenSeriesIs) {
  for (const int dimension : {0, 1})
    Write("m", dimension, Every(minutes(1), minutes(1), minutes(30)));
  Write("other", 0, {minutes(1), minutes(30)});
  const Matcher name{.name = std::string(kNameLabel), .value = "m"};
  const TimeRange first = Range(minutes(10), minutes(20) - Millis(1));
  Delete({name, {.name = "dimension", .value = "0"}}, first);
  EXPECT_THAT(Ask(range_, minutes(1))["m"].spans, IsEmpty());
  EXPECT_THAT(Ask(range_, minutes(1), {R"(m{dimension="0"})"})["m"].spans,
              ElementsAre(Span{first, kDeleted}));

  Delete({name, {.name = "dimension", .value = "1"}}, Range(minutes(15), minutes(25)));
  Charts charts = Ask(range_, minutes(1));
  EXPECT_THAT(charts["m"].spans, ElementsAre(Between(minutes(15), minutes(20), kDeleted)));
  EXPECT_THAT(charts["other"].spans, ElementsAre(Between(minutes(1), minutes(30))));
}

TEST_F(FactsTest, NothingIsCollectedAfterARetirementUnlessTheChildIsBack) {
  Write("m", 0, Every(minutes(1), minutes(1), minutes(10)));
  BecomeCopy(minutes(10));
  rig_.With(kChild, [&](store::ChildStore& child) {
    replication::SetRetired(child, true, kStart + minutes(20));
  });
  const Cause not_heard{State::kUnknown, Reason::kNotHeard};
  EXPECT_THAT(
      Ask(range_, minutes(1))["m"].spans,
      ElementsAre(Span{Range(minutes(10), minutes(20)), not_heard},
                  Span{Range(minutes(20), minutes(30)), {State::kNotCollected, Reason::kRetired}}));

  Write("m", 0, {minutes(25)});
  EXPECT_THAT(Ask(range_, minutes(1))["m"].spans,
              ElementsAre(Span{Range(minutes(10), minutes(30)), not_heard}));
}

TEST_F(FactsTest, WhatASiblingHasBroughtIsKnown) {
  Write("m", 0, Every(minutes(1), minutes(1), minutes(30)));
  BecomeCopy(minutes(10));
  EXPECT_EQ(Ask(range_, minutes(1))["m"].spans.size(), 1);
  rig_.With(kChild, [&](store::ChildStore& child) {
    child.EditState().siblings["twin"].complete_until = range_.before;
  });
  EXPECT_THAT(Ask(range_, minutes(1))["m"].spans, IsEmpty());
}

}  // namespace
}  // namespace gapless::coverage
