#include "child-svc/clock/dating_sink.h"

#include <gtest/gtest.h>

#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::child {
namespace {

using namespace std::chrono_literals;

// A board that truly started at kStart, and whose clock is behind by `error_`.
class DatingTest : public testing::Test, private SampleSink {
 protected:
  void StartChild(std::string boot_id = "first") {
    dating_.reset();
    rig_.Reopen();
    const BootClock clock{std::move(boot_id), [this] { return WallClock(); },
                          [this] { return uptime_; }};
    dating_ = DatingSink::Open({kChild, clock, kStart - 24h, [this] { return is_confirmed_; }},
                               rig_.store(), *this)
                  .value();
  }

  WriteBatch Stamp() {
    uptime_ += 1s;
    const auto bits = static_cast<uint64_t>(uptime_.count());
    truth_[{"m", 0, kStart + uptime_}] = bits;
    return ToBatch({{{"m", 0, WallClock()}, bits}});
  }
  absl::Status Deliver(const WriteBatch& row) { return dating_->Write(row, "host").status(); }
  void Collect(int rows = 1) {
    for (int row = 0; row < rows; ++row) ASSERT_OK(Deliver(Stamp()));
  }

  size_t Children() { return rig_.store().Read().value().children().size(); }

  Millis error_ = kStart.time_since_epoch();
  Millis uptime_{0};
  bool is_confirmed_ = false;
  int writes_until_failure_ = -1;
  Samples truth_;
  MemoryDisk disk_;
  Rig rig_{disk_};
  std::unique_ptr<DatingSink> dating_;

 private:
  Time WallClock() const { return kStart + uptime_ - error_; }

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) override {
    const Request request{batch, origin};
    return WriteAll({&request, 1}).front();
  }
  std::vector<absl::StatusOr<WriteResult>> WriteAll(std::span<const Request> requests) override {
    std::vector<absl::StatusOr<WriteResult>> results;
    for (const auto& [batch, origin, child] : requests) {
      if (writes_until_failure_ >= 0 && writes_until_failure_-- == 0) {
        results.emplace_back(absl::UnavailableError("the disk is full"));
      } else {
        results.push_back(rig_.Write(batch, child.empty() ? kChild : std::string(child)));
      }
    }
    return results;
  }
};

TEST_F(DatingTest, RowsWaitApartAndMoveWhenTheClockIsSet) {
  StartChild();
  Collect(5);
  EXPECT_FALSE(dating_->is_clock_set());
  EXPECT_TRUE(rig_.Read().empty());
  error_ = 0ms;
  Collect();
  EXPECT_EQ(rig_.Read(), truth_);
  EXPECT_EQ(Children(), 1);
}

TEST_F(DatingTest, ARowThatWasStampedBeforeTheStepIsCorrectedToo) {
  StartChild();
  Collect();
  const WriteBatch queued = Stamp();
  error_ = 0ms;
  Collect();
  ASSERT_OK(Deliver(queued));
  EXPECT_EQ(rig_.Read(), truth_);
}

TEST_F(DatingTest, EachWrongClockOfOneBootGetsItsOwnCorrection) {
  StartChild();
  Collect(3);
  error_ = std::chrono::days(400);
  Collect(3);
  StartChild();
  Collect(3);
  EXPECT_TRUE(rig_.Read().empty());
  error_ = 0ms;
  StartChild();
  Collect();
  EXPECT_EQ(rig_.Read(), truth_);
  EXPECT_EQ(Children(), 1);
}

TEST_F(DatingTest, AMoveThatFailedEndsAfterAReboot) {
  StartChild();
  Collect(3);
  error_ = 0ms;
  writes_until_failure_ = 0;
  Collect();
  ASSERT_EQ(rig_.Read().size(), 1);
  StartChild("second");
  Collect();
  EXPECT_EQ(rig_.Read(), truth_);
}

TEST_F(DatingTest, RowsOfABootThatNeverHadTheTimeAreKeptAndNotGuessedAt) {
  StartChild();
  Collect(3);
  const Samples undated = rig_.Read("undated-1");
  ASSERT_EQ(undated.size(), 3);
  truth_.clear();
  error_ = 0ms;
  StartChild("second");
  Collect(2);
  rig_.Tick(std::chrono::minutes(5));
  EXPECT_EQ(rig_.Read(), truth_);
  EXPECT_EQ(rig_.Read("undated-1"), undated);
}

TEST_F(DatingTest, AClockThatAParentConfirmsNeedsNoStep) {
  error_ = std::chrono::days(2);
  StartChild();
  Collect(2);
  const Samples stamped = rig_.Read("undated-1");
  is_confirmed_ = true;
  Collect();
  EXPECT_EQ(rig_.Read().size(), 3);
  EXPECT_TRUE(std::ranges::includes(rig_.Read(), stamped));
}

}  // namespace
}  // namespace gapless::child
