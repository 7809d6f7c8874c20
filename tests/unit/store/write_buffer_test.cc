#include "common/tables/write_buffer.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "common/tables/key_bytes.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::tables {
namespace {

constexpr uint64_t kKeys = 700;

std::string KeyOf(uint64_t number) {
  std::string key = "d";
  AppendBigEndian(key, number, sizeof(number));
  return key;
}

class WriteBufferTest : public testing::TestWithParam<Table> {
 protected:
  void Edit() {
    const std::string key = KeyOf(random_() % kKeys);
    if (const uint64_t choice = random_() % 100; choice < 75) {
      buffer_.Put(GetParam(), key, model_[key] = std::to_string(random_()));
    } else if (choice < 99) {
      buffer_.Delete(GetParam(), key);
      model_.erase(key);
    } else {
      const std::string end = std::max(key, KeyOf(random_() % kKeys / 2));
      buffer_.DeleteRange({GetParam(), key, end});
      model_.erase(model_.lower_bound(key), model_.lower_bound(end));
    }
  }

  void ExpectReadsAt(uint64_t number) {
    const KeyRange range{GetParam(), KeyOf(number), KeyOf(number + random_() % 5)};
    const MemoryDisk::Map within(model_.lower_bound(range.begin), model_.lower_bound(range.end));
    if (const uint64_t choice = random_() % 3; choice == 0) {
      const auto it = model_.find(range.begin);
      EXPECT_EQ(buffer_.Get(GetParam(), range.begin).value(),
                it == model_.end() ? std::nullopt : std::optional(it->second));
    } else if (choice == 1) {
      MemoryDisk::Map found;
      EXPECT_OK(buffer_.Scan(
          range, [&](auto key, auto value) { return found.emplace(key, value).second; }));
      EXPECT_EQ(found, within);
    } else {
      EXPECT_EQ(buffer_.Last(range).value().value_or(Entry()).key,
                within.empty() ? "" : within.rbegin()->first);
    }
  }

  MemoryDisk disk_;
  const std::unique_ptr<Tables> tables_ = disk_.Open().value().tables;
  WriteBuffer buffer_{*tables_};
  MemoryDisk::Map model_;
  std::mt19937_64 random_{1};
};

TEST_P(WriteBufferTest, ReadsWhatIsStagedOrCommittedInAnyOrderOfKeys) {
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    for (int i = 0; i < 40; ++i) Edit();
    ASSERT_OK(random_() % 2 == 0 ? buffer_.Commit() : absl::OkStatus());
    // Mostly a rising run, with strides that a cursor can step and those that it cannot.
    const uint64_t stride = 2 + random_() % 30;
    for (uint64_t number = random_() % kKeys; number < kKeys; number += random_() % stride) {
      ExpectReadsAt(random_() % 20 == 0 ? random_() % kKeys : number);
      if (random_() % 10 == 0) Edit();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, WriteBufferTest, testing::Values(Table::kState, Table::kBlocks));

TEST(WriteBufferRuns, AnUnreadableKeyFailsNoNeighbour) {
  MemoryDisk disk;
  for (uint64_t i = 0; i < 40; ++i) disk.table(Table::kBlocks)[KeyOf(i)] = "value";
  disk.unreadable = {KeyOf(21)};
  const auto tables = disk.Open().value().tables;
  WriteBuffer buffer(*tables);
  for (uint64_t i = 0; i < 40; i += 2)
    EXPECT_OK(buffer.Get(Table::kBlocks, KeyOf(i)).status()) << i;
  EXPECT_OK(buffer.TakeDamage());
  EXPECT_TRUE(absl::IsDataLoss(buffer.Get(Table::kBlocks, KeyOf(21)).status()));
}

}  // namespace
}  // namespace gapless::tables
