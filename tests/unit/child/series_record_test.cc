#include "child-svc/collection/series_record.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "tests/unit/host/fake_proc.h"

namespace gapless::child {
namespace {

using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

class SeriesRecordTest : public testing::Test {
 protected:
  using Key = SeriesRecord::Key;

  std::vector<Key> Saved() const {
    SeriesRecord record(file_);
    EXPECT_EQ(record.Load(), absl::OkStatus());
    return record.keys();
  }

  const FakeProc directory_;
  const std::filesystem::path file_ = directory_.path() + "/record";
  SeriesRecord record_{file_};
};

TEST_F(SeriesRecordTest, FollowsAModelAndStaysSmall) {
  std::mt19937 random(1);
  std::map<Key, int> model;
  for (int round = 0; round < 20; ++round) {
    for (int change = 0; change < 2000; ++change) {
      const Key key{2 * (random() % 50)};
      if (model.contains(key) && random() % 4 != 0) {
        record_.Remove(key);
        if (--model[key] == 0) model.erase(key);
      } else {
        record_.Add(key);
        ++model[key];
      }
    }
    ASSERT_EQ(record_.Save(), absl::OkStatus());
    std::vector<Key> expected;
    expected.reserve(model.size());
    for (const auto& [key, holders] : model) {
      expected.push_back(key);
      ASSERT_EQ(record_.IsShared(key), holders > 1);
    }
    ASSERT_THAT(Saved(), UnorderedElementsAreArray(expected));
    ASSERT_LT(std::filesystem::file_size(file_), 34'000);
  }
}

TEST_F(SeriesRecordTest, GoesOnAfterATornTail) {
  for (const Key key : {Key{2}, Key{4}}) {
    record_.Add(key);
    ASSERT_EQ(record_.Save(), absl::OkStatus());
  }
  std::filesystem::resize_file(file_, 13);
  SeriesRecord next(file_);
  ASSERT_EQ(next.Load(), absl::OkStatus());
  next.Add(Key{6});
  ASSERT_EQ(next.Save(), absl::OkStatus());
  EXPECT_THAT(Saved(), UnorderedElementsAre(Key{2}, Key{6}));
}

TEST_F(SeriesRecordTest, MakesUpForAFailedSave) {
  record_.Add(Key{2});
  ASSERT_EQ(record_.Save(), absl::OkStatus());
  std::filesystem::remove(file_);
  record_.Add(Key{4});
  EXPECT_NE(record_.Save(), absl::OkStatus());
  EXPECT_EQ(record_.Save(), absl::OkStatus());
  EXPECT_THAT(Saved(), UnorderedElementsAre(Key{2}, Key{4}));
}

}  // namespace
}  // namespace gapless::child
