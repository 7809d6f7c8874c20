#include <gmock/gmock.h>

#include "common/base/status.h"
#include "common/query/gaps.h"
#include "common/replication/upstream.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using testing::HasSubstr;

class BundleTest : public PairTest {
 protected:
  std::string Make() { return child_.MakeBundle("parent").value(); }
  std::string Take(const std::string& bundle) { return parent_.TakeBundle(bundle).value(); }
  std::string RefusalOf(const std::string& bundle) {
    return MessageOf(parent_.TakeBundle(bundle).status());
  }
  void Confirm(const std::string& receipt) {
    ASSERT_EQ(child_.TakeReceipt(receipt), absl::OkStatus());
  }
  void Add(const std::string& metric, int64_t first, int64_t last) {
    Import(Rows(metric, first, last));
    ASSERT_EQ(child_.Seal("child"), absl::OkStatus());
  }

  double Completion() {
    const store::ReadView view = parent_.store().Read().value();
    return CompletionOf(*view.Find("child"));
  }
  void ExpectWhole() {
    EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
    EXPECT_EQ(Completion(), 1);
    EXPECT_EQ(AtParent().counters.lost_ranges, 0);
  }
};

TEST_F(BundleTest, AReceiptMakesTheNextBundleSmallEvenAfterARestart) {
  Add("a", 1, 20'000);
  Add("slow", 1, 5);
  const std::string first = Make();
  const std::string receipt = Take(first);
  ExpectWhole();
  Restart(child_);
  Add("a", 20'001, 20'010);
  Add("slow", 20'005, 20'005);
  Confirm(receipt);
  const std::string second = Make();
  EXPECT_LT(second.size(), first.size() / 4);
  Take(second);
  ExpectWhole();
}

TEST_F(BundleTest, AReceiptDoesNotVouchForALateWriteThatCameAfterItsBundle) {
  Add("a", 100, 200);
  const std::string receipt = Take(Make());
  Add("a", 1, 10);
  Add("new", 20, 30);
  Restart(child_);
  Confirm(receipt);
  Take(Make());
  ExpectWhole();
}

TEST_F(BundleTest, TheyMayBeLostRepeatedAndTakenOutOfOrder) {
  std::vector<std::string> bundles;
  for (int64_t i = 0; i < 4; ++i) {
    Import(Rows("a", 100 * i + 1, 100 * i + 100, /*dimensions=*/static_cast<int>(i) + 1));
    bundles.push_back(Make());
    Restart(child_);
  }
  for (const int i : {1, 3, 0, 3, 1}) Take(bundles[i]);
  ExpectWhole();
  Connect();
  ExpectCaughtUp();
  EXPECT_EQ(AtParent().counters.lost_ranges, 0);
}

TEST_F(BundleTest, WhatABundleLeavesOutIsPendingUntilOneFollowsAReceipt) {
  Add("old", 1, 100);
  Confirm(Take(Make()));
  parent_.Crash();
  parent_.disk = MemoryDisk();
  parent_.Start();
  Add("new", 101, 200);
  const std::string receipt = Take(Make());
  EXPECT_LT(Completion(), 1);
  EXPECT_EQ(AtParent().deferred_for, GapReason::kNotInBundle);
  Confirm(receipt);
  Take(Make());
  ExpectWhole();
}

TEST_F(BundleTest, ACutOrDamagedOneIsRefusedAndStoresNothingWrong) {
  Shrink(child_);
  Add("a", 1, 150);
  const std::string bundle = Make();
  for (size_t place = 1; place < bundle.size(); ++place) {
    EXPECT_THAT(RefusalOf(bundle.substr(0, place)), HasSubstr("is cut off after"));
    std::string damaged = bundle;
    damaged[place] ^= 0x10;
    EXPECT_THAT(RefusalOf(damaged), testing::ContainsRegex("damaged|cut off|does not begin"));
  }
  EXPECT_TRUE(std::ranges::includes(child_.Read("child"), parent_.Read("child")));
  EXPECT_LT(Completion(), 1);
  EXPECT_THAT(RefusalOf(bundle + bundle), HasSubstr("past its end"));
  ExpectWhole();
}

TEST_F(BundleTest, TheWrongFileIsNamed) {
  Add("a", 1, 5);
  const std::string bundle = Make();
  EXPECT_THAT(RefusalOf(Take(bundle)), HasSubstr("this is a receipt"));
  EXPECT_THAT(RefusalOf(""), HasSubstr("is empty"));
  EXPECT_THAT(MessageOf(child_.TakeReceipt(bundle)), HasSubstr("this is a bundle"));
}

TEST_F(BundleTest, OneBringsWhatAMeteredStreamHoldsBack) {
  child_.config.link.metered = true;
  child_.priority = {Selector::Parse("vital").value()};
  Restart(child_);
  Connect();
  Add("bulk", 1, 100);
  const std::string bundle = Make();
  Collect(Rows("vital", 101, 110));
  Settle();
  Take(bundle);
  Settle();
  EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
  Collect(Rows("bulk", 111, 111));
  Settle();
  EXPECT_LT(Completion(), 1);
  ASSERT_EQ(child_.SetMetering(store::Metering::kOff), absl::OkStatus());
  ExpectCaughtUp();
}

TEST_F(BundleTest, AnOldOneDoesNotSettleASpanThatHasHadLateRowsSince) {
  Add("a", 1, 10);
  Add("a", 21, 30);
  const std::string old = Make();
  FakeConnection& connection = Connect();
  Settle();
  Collect(Rows("a", 15, 15));
  Settle();
  connection.Cut(Millis(0), Millis(0));
  Settle();
  Command([](store::ChildStore& copy) {
    copy.EditLedger(*copy.catalog().Find(PartId{0}).value(), Range(0, 30),
                    [](Ledger& ledger) { ledger.Add(Range(0, 30), {}); });
  });
  Take(old);
  EXPECT_EQ(GapsOf("a"), "(0,30] backlog");
  Confirm(Take(Make()));
  Take(Make());
  ExpectWhole();
}

TEST_F(BundleTest, AnOldOneDoesNotBringBackAPartThatTheParentHasDropped) {
  Add("a", 1, 10);
  const std::string old = Make();
  Import(Rows("a", 11, 20, /*dimensions=*/2));
  Take(Make());
  Command([](store::ChildStore& copy) {
    copy.DropPart(*copy.catalog().Find(PartId{0}).value(), GapReason::kEvicted);
  });
  Take(old);
  EXPECT_EQ(GapsOf("a"), "no such chart");
}

TEST_F(BundleTest, OneFromBeforeAWipeIsRefused) {
  child_.wall_clock = FromUnixMillis(100);
  Add("a", 1, 100);
  const std::string old = Make();
  child_.Crash();
  child_.disk = MemoryDisk();
  child_.wall_clock = FromUnixMillis(300);
  child_.Start();
  Add("a", 201, 300);
  Take(Make());
  EXPECT_THAT(RefusalOf(old), HasSubstr("earlier history"));
  ExpectWhole();
}

}  // namespace
}  // namespace gapless::replication
