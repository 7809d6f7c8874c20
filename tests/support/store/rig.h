#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/maintenance/housekeeper.h"
#include "common/model/write_batch.h"
#include "tests/support/same.h"

namespace gapless {

inline const std::string kChild = "edge";
// The end of a bucket.
inline constexpr Time kStart = FromUnixMillis(1'700'006'400'000);

// One sample of the series `metric{dimension="N"}`.
struct Place {
  std::string metric;
  int dimension = 0;
  Time time;

  friend auto operator<=>(const Place&, const Place&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Place& place) {
    return out << place.metric << "/" << place.dimension << " at " << FormatTime(place.time);
  }
};

using Samples = std::map<Place, uint64_t>;

WriteBatch ToBatch(const std::vector<std::pair<Place, uint64_t>>& samples);

// Rows of values that do not compress, the first of them at `after + interval`.
struct Rows {
  std::string prefix = "m";
  int metrics = 2;
  int dimensions = 2;
  Time after = kStart;
  int count = 1;
  Millis interval = std::chrono::seconds(1);

  Time last() const { return after + count * interval; }
  WriteBatch Batch() const;
  void AddTo(Samples& samples) const;
};

// A store and its housekeeper, on clocks that the test moves.
class Rig {
 public:
  explicit Rig(tables::Disk& disk, maintenance::HousekeepingOptions options = {});

  // Closes the store without tidying, as a kill does.
  void Close();
  absl::Status Open();
  void Reopen();
  void Finish();
  void Tick(Millis elapsed = std::chrono::seconds(1));

  store::Store& store() { return *store_; }
  maintenance::Housekeeper& housekeeper() { return *housekeeper_; }

  // Commits what `edit` does. Safe from any thread, as are the three after it.
  absl::Status Edit(const std::string& child,
                    absl::FunctionRef<absl::Status(store::ChildStore&)> edit);
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, const std::string& child = kChild);
  absl::StatusOr<Samples> TryRead(const std::string& child = kChild);
  Samples Read(const std::string& child = kChild);

  // Both fail the test on an error.
  void Add(const Rows& rows, const std::string& child = kChild);
  void With(const std::string& child, absl::FunctionRef<void(store::ChildStore&)> use);
  void Seal(const std::string& child = kChild);

  // Expects that each sample read is in `written`, and that a record with `reason` covers each of
  // the others. Returns how many are missing.
  size_t ExpectHonest(const Samples& written, GapReason reason, const std::string& child = kChild);
  void ExpectRecorded(const Samples& missing, GapReason reason, const std::string& child);

  // Both from the next Open on.
  bool collects = true;
  store::CacheOptions cache;
  Time wall_clock = kStart;
  std::vector<std::string> warnings;

 private:
  tables::Disk& disk_;
  maintenance::HousekeepingOptions options_;
  std::mt19937_64 random_{std::random_device{}()};
  Instant now_ = Instant() + std::chrono::hours(1);
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<maintenance::Housekeeper> housekeeper_;
};

}  // namespace gapless

#define ASSERT_OK(expression) ASSERT_EQ(absl::Status(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(absl::Status(expression), absl::OkStatus())
