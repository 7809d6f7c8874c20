#include "common/verify/comparison.h"

#include <gtest/gtest.h>

#include <random>

#include "common/store/child_store.h"
#include "common/verify/digest.h"
#include "tests/support/cluster/cluster.h"

namespace gapless::verify {
namespace {

constexpr Time kStart = FromUnixMillis(1'700'000'000'000);
constexpr Millis kRetention = std::chrono::hours(1);

Time At(int second) { return kStart + std::chrono::seconds(second); }

class DirectRemote final : public Remote {
 public:
  explicit DirectRemote(store::Store& store) : store_(store) {}

  absl::StatusOr<v1::DigestReply> Ask(v1::DigestRequest request) override {
    auto reply = Digest(store_, request, [] { return false; });
    if (reply.ok()) bytes_ += request.ByteSizeLong() + reply->ByteSizeLong();
    if (after_reply) after_reply();
    return reply;
  }
  absl::Status AwaitRevision(Revision /*revision*/) override { return absl::OkStatus(); }
  uint64_t bytes_exchanged() const override { return bytes_; }

  std::function<void()> after_reply;

 private:
  store::Store& store_;
  uint64_t bytes_ = 0;
};

// Two stores of one child that are written apart, so that no bookkeeping knows how they differ.
class ComparisonTest : public testing::Test {
 protected:
  ComparisonTest() {
    child_.Start();
    copy_.Start();
    remote_.emplace(child_.store());
  }

  static std::vector<Datum> Rows(int metrics, int series, int rows) {
    std::vector<Datum> data;
    for (int row = 1; row <= rows; ++row) {
      for (int i = 0; i < metrics * series; ++i) {
        data.push_back({"m" + std::to_string(i / series), i % series, At(row), ToBits(row * i)});
      }
    }
    return data;
  }

  Comparison Run(ComparisonScope scope = {}, Millis retention = kRetention) {
    scope.child = "edge";
    return Compare(copy_.store(), *remote_, scope, {.retention = retention}).value();
  }

  static void Expire(Machine& machine, int until) {
    const auto edit = [&](store::ChildStore& child) {
      machine.transaction().SetRetentionTime(At(until) + kRetention);
      return child.Evict(store::Cutoff::At(At(until)), GapReason::kExpired).status();
    };
    ASSERT_TRUE(machine.Edit("edge", edit).ok());
  }

  Cluster cluster_;
  Machine& child_ = cluster_.Add("edge");
  Machine& copy_ = cluster_.Add("edge");
  std::optional<DirectRemote> remote_;
};

TEST_F(ComparisonTest, EqualSamplesAgreeHoweverTheyAreStored) {
  std::vector<Datum> data = Rows(3, 100, 20);
  ASSERT_TRUE(child_.Write(data).ok());
  ASSERT_TRUE(child_.Seal("edge").ok());
  std::ranges::reverse(data);  // Other ids, and other series in each part.
  ASSERT_TRUE(copy_.Write(data).ok());

  const Comparison result = Run();
  EXPECT_EQ(result.samples, data.size());
  EXPECT_EQ(result.total, DifferenceCounts());
  EXPECT_LT(remote_->bytes_exchanged(), 200);
}

TEST_F(ComparisonTest, NarrowsDownToOneSample) {
  std::vector<Datum> data = Rows(1, 1, 5000);
  ASSERT_TRUE(child_.Write(data).ok());
  data[1233].bits ^= 1;
  ASSERT_TRUE(copy_.Write(data).ok());

  const Comparison result = Run();
  ASSERT_EQ(result.differences.size(), 1);
  EXPECT_EQ(result.differences[0].range, TimeRange::Closed(At(1234), At(1234)));
  EXPECT_EQ(result.total, DifferenceCounts{.conflicting = 1});
  EXPECT_EQ(Run({.range = {At(1234), At(5000)}}).total, DifferenceCounts());
}

TEST_F(ComparisonTest, CountsEachKindExactlyAcrossManyCharts) {
  std::mt19937 random(7);
  std::vector<Datum> theirs = Rows(1, 70, 40);
  std::vector<Datum> ours;
  for (Datum datum : Rows(900, 1, 3)) {
    datum.metric += std::string(60, 'x');  // So that the list of charts takes several replies.
    theirs.push_back(datum);
  }
  DifferenceCounts expected;
  std::erase_if(theirs, [&](const Datum& datum) {
    const auto roll = random() % 12;
    const bool is_missing =
        roll == 0 || datum.metric.starts_with("m9") || datum.metric.starts_with("m8");
    if (!is_missing)
      ours.push_back({datum.metric, datum.number, datum.time, datum.bits + (roll == 1 ? 1 : 0)});
    expected += {is_missing, !is_missing && roll == 1, !is_missing && roll == 2};
    return !is_missing && roll == 2;
  });
  ASSERT_TRUE(child_.Write(theirs).ok());
  ASSERT_TRUE(copy_.Write(ours).ok());
  EXPECT_EQ(Run().total, expected);
}

TEST_F(ComparisonTest, ListsTheChartsOfACopyThatHasAlmostNone) {
  std::vector<Datum> data = Rows(1200, 1, 1);
  for (Datum& datum : data) datum.metric += std::string(60, 'x');
  ASSERT_TRUE(child_.Write(data).ok());
  ASSERT_TRUE(copy_.Write(std::span(data).first(1)).ok());

  const Comparison result = Run();
  EXPECT_EQ(result.total, DifferenceCounts{.missing = 1199});
  EXPECT_EQ(result.differences.size(), kMaxListedDifferences);
}

TEST_F(ComparisonTest, CountsExactlyInARowOfMoreSeriesThanOneReplyLists) {
  std::vector<Datum> data = Rows(1, 3 * kMaxDigestSamples, 1);
  ASSERT_TRUE(child_.Write(std::span(data).subspan(2)).ok());
  data[100].bits ^= 1;
  ASSERT_TRUE(copy_.Write(std::span(data).first(data.size() - 3)).ok());
  EXPECT_EQ(Run().total, (DifferenceCounts{.missing = 3, .conflicting = 1, .extra = 2}));
}

TEST_F(ComparisonTest, LeavesOutWhatIsRemovedBeforeOrDuringIt) {
  const std::vector<Datum> data = Rows(2, 2, 100);
  ASSERT_TRUE(child_.Write(data).ok());
  ASSERT_TRUE(copy_.Write(data).ok());
  Expire(child_, 10);
  int replies = 0;
  remote_->after_reply = [&] {
    if (++replies == 2) Expire(copy_, 40);
  };

  const Comparison result = Run();
  EXPECT_EQ(result.total, DifferenceCounts());
  EXPECT_EQ(result.samples, 4 * 60);
  EXPECT_EQ(result.range, (TimeRange{At(40), At(100)}));
}

TEST_F(ComparisonTest, MissesWhatTheCopyRemovedUnderAShorterRetention) {
  const std::vector<Datum> data = Rows(2, 2, 100);
  ASSERT_TRUE(child_.Write(data).ok());
  ASSERT_TRUE(copy_.Write(data).ok());
  Expire(copy_, 40);
  EXPECT_EQ(Run().total, DifferenceCounts());
  EXPECT_EQ(Run({}, kRetention + std::chrono::seconds(15)).total, DifferenceCounts{.missing = 60});
}

TEST_F(ComparisonTest, ComparesWhatTheSourceWasGivenBelowItsRemoval) {
  const std::vector<Datum> data = Rows(2, 2, 1000);
  ASSERT_TRUE(child_.Write(data).ok());
  ASSERT_TRUE(copy_.Write(data).ok());
  Expire(child_, 900);
  const std::vector<Datum> late{data[0], {"m0", 0, At(5), 1}, {"m1", 7, At(500), 1}};
  ASSERT_TRUE(child_.Write(late).ok());

  const Comparison result = Run();
  EXPECT_EQ(result.total, (DifferenceCounts{.missing = 1, .conflicting = 1}));
  EXPECT_EQ(result.samples, 4 * 100 + late.size());
}

TEST_F(ComparisonTest, ALateWriteThatReachesBothMeanwhileIsNoDifference) {
  const std::vector<Datum> data = Rows(1, 1, 50);
  ASSERT_TRUE(child_.Write(data).ok());
  ASSERT_TRUE(copy_.Write(data).ok());
  int late = 0;
  remote_->after_reply = [&] {
    const std::vector<Datum> written{{"m0", 0, At(10) + Millis(++late), 1}};
    ASSERT_TRUE(child_.Write(written).ok() && copy_.Write(written).ok());
  };
  EXPECT_EQ(Run().total, DifferenceCounts());
}

TEST_F(ComparisonTest, RefusesAChartThatNeitherHas) {
  ASSERT_TRUE(child_.Write(Rows(1, 1, 1)).ok());
  ASSERT_TRUE(copy_.Write(Rows(1, 1, 1)).ok());
  EXPECT_TRUE(absl::IsNotFound(Compare(copy_.store(), *remote_, {"edge", "typo"}, {}).status()));
}

}  // namespace
}  // namespace gapless::verify
