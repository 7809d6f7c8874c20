#include <gmock/gmock.h>

#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "parent-svc/forward/ledger_file.h"
#include "parent-svc/forward/series_ledger.h"

namespace gapless::forward {
namespace {

using testing::ElementsAre;
using enum Span::State;

constexpr Time kRefusedAt = FromUnixMillis(1'000'000);

TimeRange Rows(int64_t first, int64_t last) {
  return TimeRange::Closed(FromUnixMillis(first), FromUnixMillis(last));
}

Span Queued(int64_t first, int64_t last, bool is_live = false) {
  return {Rows(first, last), kQueued, static_cast<uint64_t>(last - first + 1), is_live};
}

Span Refused(int64_t first, int64_t last, bool is_live = false) {
  Span span = Queued(first, last, is_live);
  span.state = kRefused;
  span.since = kRefusedAt;
  return span;
}

std::vector<std::string> Text(const SeriesLedger& ledger) {
  constexpr std::array kNames{"", "queued", "refused", "skipped", "lost"};
  std::vector<std::string> lines;
  for (const Span& span : ledger.Spans()) {
    lines.push_back(absl::StrCat(kNames.at(static_cast<size_t>(span.state)), " ",
                                 ToUnixMillis(span.range.first()), "-",
                                 ToUnixMillis(span.range.before), " x", span.samples));
  }
  return lines;
}

TEST(SeriesLedgerTest, ALateWriteIntoASpanThatIsBeingSentStaysQueued) {
  SeriesLedger ledger;
  ledger.Enqueue(Queued(1, 10));
  ledger.Claim(replication::CatchUp::kLiveFirst);
  ledger.Enqueue(Queued(5, 5));
  ledger.EndClaim(false);
  ledger.Record(Refused(1, 10));
  EXPECT_THAT(Text(ledger), ElementsAre("refused 1-4 x4", "queued 5-5 x1", "refused 6-10 x5"));
}

TEST(SeriesLedgerTest, ASeriesIsRememberedAfterTwoRefusedRowsAndUntilARetryIsTaken) {
  SeriesLedger ledger;
  ledger.Record(Refused(10, 10, true));
  EXPECT_EQ(ledger.Divert(Queued(20, 20), replication::CatchUp::kLiveFirst), kQueued);
  ledger.Claim(replication::CatchUp::kLiveFirst);
  ledger.EndClaim(false);
  ledger.Record(Refused(11, 20, true));
  EXPECT_EQ(ledger.Divert(Queued(30, 30), replication::CatchUp::kLiveFirst), kRefused);
  EXPECT_THAT(Text(ledger), ElementsAre("refused 10-30 x12"));

  ledger.Release(FromUnixMillis(10));
  EXPECT_EQ(ledger.Divert(Queued(40, 40), replication::CatchUp::kLiveFirst), kQueued);
  while (!ledger.empty()) {
    ledger.Claim(replication::CatchUp::kLiveFirst);
    ledger.EndClaim(true);
  }
  EXPECT_EQ(ledger.Divert(Queued(50, 50), replication::CatchUp::kLiveFirst), std::nullopt);
}

TEST(SeriesLedgerTest, ASeriesIsRememberedThoughARowCameDuringEachDelivery) {
  SeriesLedger ledger;
  ledger.Record(Queued(10, 11, true));
  const TimeRange claimed = ledger.Claim(replication::CatchUp::kLiveFirst).range;
  EXPECT_EQ(ledger.Divert(Queued(20, 20), replication::CatchUp::kLiveFirst), kQueued);
  ledger.EndClaim(false);
  ledger.Record(Refused(10, 11, true));
  EXPECT_EQ(ledger.RefuseRowsAfter(claimed.before), 1);
  EXPECT_THAT(Text(ledger), ElementsAre("refused 10-20 x3"));
}

TEST(SeriesLedgerTest, ReleasedRowsHaveAQueueOfTheirOwn) {
  SeriesLedger ledger;
  ledger.Record(Refused(1, 10, true));
  ledger.Release(std::nullopt);
  ledger.Divert(Queued(20, 20), replication::CatchUp::kLiveFirst);
  for (const Queue queue : {Queue::kReleased, Queue::kLive}) {
    EXPECT_EQ(ledger.Summarize(replication::CatchUp::kLiveFirst, kRefusedAt).next_queue, queue);
    ledger.Claim(replication::CatchUp::kLiveFirst);
    ledger.EndClaim(true);
  }
}

TEST(SeriesLedgerTest, EachRowOfASeriesThatStaysRefusedHasTheWholeGrace) {
  const Time now = kRefusedAt + kRefusalGrace + std::chrono::hours(1);
  SeriesLedger ledger;
  ledger.Record(Refused(ToUnixMillis(kRefusedAt), ToUnixMillis(now), true));
  EXPECT_EQ(ledger.Summarize(replication::CatchUp::kLiveFirst, now).needs_after,
            now - kRefusalGrace);
}

TEST(SeriesLedgerTest, LiveRowsWaitForThePastOnlyInOrder) {
  SeriesLedger ledger;
  ledger.Enqueue(Queued(1, 10));
  EXPECT_EQ(ledger.Divert(Queued(20, 20), replication::CatchUp::kLiveFirst), std::nullopt);
  EXPECT_EQ(ledger.Divert(Queued(20, 20), replication::CatchUp::kInOrder), kQueued);
  EXPECT_EQ(SeriesLedger(ledger).Claim(replication::CatchUp::kInOrder).range, Rows(1, 10));
  EXPECT_EQ(ledger.Claim(replication::CatchUp::kLiveFirst).range, Rows(20, 20));
}

TEST(SeriesLedgerTest, RetentionWaitsForWhatIsQueuedAndForARefusalOnlyAWhile) {
  SeriesLedger ledger;
  ledger.Record(Refused(1, 10));
  ledger.Enqueue(Queued(21, 30));
  const auto needs_after = [&](Time now) {
    return ledger.Summarize(replication::CatchUp::kLiveFirst, now).needs_after;
  };
  EXPECT_EQ(needs_after(kRefusedAt + kRefusalGrace - Millis(1)), FromUnixMillis(0));
  EXPECT_EQ(needs_after(kRefusedAt + kRefusalGrace), FromUnixMillis(20));
}

TEST(SeriesLedgerTest, ASkipLeavesTheQueueAloneAndALossDoesNot) {
  SeriesLedger ledger;
  ledger.Record(Refused(1, 10));
  ledger.Enqueue(Queued(11, 20));
  ledger.Close({.range = Rows(6, 15), .state = kSkipped, .since = kRefusedAt});
  EXPECT_THAT(Text(ledger), ElementsAre("skipped 6-10 x5", "refused 1-5 x5", "queued 11-20 x10"));
  ledger.Close({.range = Rows(1, 15), .state = kLost, .since = kRefusedAt + Millis(1)});
  ledger.Enqueue(Queued(1, 7));
  EXPECT_TRUE(ledger.Prune(kRefusedAt + Millis(1)));
  EXPECT_THAT(Text(ledger),
              ElementsAre("lost 1-5 x5", "lost 11-15 x5", "queued 1-7 x7", "queued 16-20 x5"));
}

TEST(SeriesLedgerTest, NoSampleLeavesUnlessItIsTakenEvenPastTheLimitAndThroughRestarts) {
  std::minstd_rand random(1);
  SeriesLedger ledger;
  std::set<int64_t> lacking;
  for (int step = 1; step <= 6000; ++step) {
    const auto first = 1 + static_cast<int64_t>(random() % 1'000'000);
    const auto last = first + static_cast<int64_t>(random() % 3);
    if (random() % 2 == 0) {
      ledger.Enqueue(Queued(first, last, random() % 2 == 0));
    } else {
      ledger.Record(Refused(first, last));
    }
    lacking.insert({first, last});
    if (random() % 8 == 0 &&
        ledger.Summarize(replication::CatchUp::kLiveFirst, kRefusedAt).next_queued) {
      const TimeRange sent = ledger.Claim(replication::CatchUp::kLiveFirst).range;
      lacking.erase(lacking.upper_bound(ToUnixMillis(sent.after)),
                    lacking.upper_bound(ToUnixMillis(sent.before)));
      ledger.EndClaim(true);
    }
    if (step % 1000 != 0) continue;
    for (const Span& span : std::exchange(ledger, {}).Spans()) {
      store::v1::ForwardSpan stored;
      PutSpan(span, stored);
      ledger.Restore(GetSpan(stored).value());
    }
  }
  const std::vector<Span> spans = ledger.Spans();
  EXPECT_THAT(spans.size(), testing::AllOf(testing::Gt(1000), testing::Le(SpanList::kMaxSpans)));
  for (const int64_t time : lacking) {
    const auto has_it = [&](const Span& span) { return span.range.Contains(FromUnixMillis(time)); };
    ASSERT_EQ(std::ranges::count_if(spans, has_it), 1) << time;
  }
}

TEST(SeriesLedgerTest, AnImpossibleStoredSpanIsDamage) {
  Span without_since = Refused(1, 2);
  without_since.since.reset();
  for (const Span& span : {without_since, Queued(5, 4), Queued(-5, 4),
                           Span{Rows(1, 2), static_cast<Span::State>(9)}}) {
    store::v1::ForwardSpan stored;
    PutSpan(span, stored);
    EXPECT_TRUE(absl::IsDataLoss(GetSpan(stored).status()));
  }
}

}  // namespace
}  // namespace gapless::forward
