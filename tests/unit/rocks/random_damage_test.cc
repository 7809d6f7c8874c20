// Seeded histories, each followed by seeded damage to one or two files.

#include <gtest/gtest.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/rocks/commit_chain.h"
#include "common/rocks/table_file.h"
#include "common/store/child_store.h"
#include "tests/support/store/rig.h"
#include "tests/unit/rocks/faulty_files.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

bool IsManifest(const fs::path& file) {
  return file.filename() == "CURRENT" || file.filename().string().starts_with("MANIFEST");
}

class DamageTrial {
 public:
  explicit DamageTrial(uint64_t seed) : random_(seed) {}

  void Run() {
    for (size_t steps = 2 + Below(10); steps > 0; --steps) Step();
    rig_.Close();
    std::string harm = Harm();
    if (Below(3) == 0) absl::StrAppend(&harm, " and ", Harm());
    SCOPED_TRACE(harm);

    ASSERT_OK(rig_.Open());
    rig_.TryRead().IgnoreError();
    // The first may itself be what meets the damage.
    rig_.Tick();
    rig_.Tick();
    ASSERT_OK(rig_.store().stats().damage);
    const Samples intact = rig_.Read();
    EXPECT_TRUE(std::ranges::includes(written_, intact));
    std::erase_if(written_, [&](const auto& sample) {
      return sample.first.time <= evicted_until_ || intact.contains(sample.first);
    });
    EXPECT_LE(written_.size(), at_stake_) << "the repair has removed what could be read";
    rig_.ExpectRecorded(written_, GapReason::kDamaged, kChild);
    rig_.Reopen();
    EXPECT_TRUE(Same(rig_.Read(), intact));
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  // Writes often overlap, so that blocks have several versions.
  void Step() {
    Rows rows{.prefix = Below(2) == 0 ? "a" : "b",
              .metrics = 1 + static_cast<int>(Below(3)),
              .dimensions = 1 + static_cast<int>(Below(3)),
              .after = kStart - 5h * Below(3) - 1s * Below(1500),
              .count = std::array{1, 50, 1000}.at(Below(3))};
    // So that a hole in the state table takes only some of the charts.
    if (rows.count == 1 && Below(2) == 0) rows.metrics = 600;
    rig_.Add(rows);
    const size_t before = written_.size();
    rows.AddTo(written_);
    only_in_log_ += written_.size() - before;
    if (Below(10) == 0) EvictUntil(rows.last() - 1s * Below(100));
    if (Below(3) == 0) rig_.Seal();
    if (Below(8) == 0) {
      rig_.Finish();
      Reopen();
    }
    if (Below(4) == 0) Reopen();
  }

  // It moves the write-ahead log into table files.
  void Reopen() {
    rig_.Reopen();
    only_in_log_ = 0;
  }

  // The most samples that harm to `file` may cost.
  size_t AtStakeIn(const fs::path& file, bool is_cut) const {
    // After a hole in its midst, later commits may delete rows whose blocks were in the hole.
    if (file.extension() == ".log") return is_cut ? only_in_log_ : written_.size();
    if (file.extension() != ".sst") return 0;
    size_t samples = 0;
    const auto count = [&](std::string_view key, std::string_view value) {
      const auto block = absl::ascii_islower(key[0]) ? std::nullopt : store::BlockKey::Decode(key);
      // Any samples may depend on a record of the state table.
      if (!block) samples = written_.size();
      if (block && block->child != store::kNameBackups)
        samples += codec::ReadBlockHeader(value).value().samples;
      return absl::OkStatus();
    };
    EXPECT_OK(
        ReadTableFile(file, tables::KeyRange::All(tables::Table::kBlocks), {}, count).status());
    return samples;
  }

  void EvictUntil(Time until) {
    evicted_until_ = std::max(evicted_until_, until);
    ASSERT_OK(rig_.Edit(kChild, [&](store::ChildStore& child) {
      return child.Evict(store::Cutoff::At(until), GapReason::kEvicted).status();
    }));
  }

  std::string Harm() {
    std::vector<fs::path> files = ListFiles(files_.tables(), "");
    // Nothing can show that the log has lost its end if COMMITTED is gone too.
    const auto shows_the_end = [](const fs::path& file) {
      return file.filename() == kCommitFile || file.extension() == ".log";
    };
    std::erase_if(files, [&](const fs::path& file) {
      return FileBytes(file) == 0 ||
             (shows_the_end(file) && shows_the_end(last_harmed_) && file != last_harmed_);
    });
    const fs::path file = files[Below(files.size())];
    // Without the manifest, an unreadable table file may have been of the state table.
    for (const auto& [one, other] : {std::pair(file, last_harmed_), {last_harmed_, file}}) {
      if (one.extension() == ".sst" && IsManifest(other)) at_stake_ = written_.size();
    }
    last_harmed_ = file;
    const uint64_t size = FileBytes(file);
    const uint64_t at = Below(size);
    const size_t kind = Below(5);
    at_stake_ += AtStakeIn(file, kind <= 1);
    if (kind == 0) {
      fs::remove(file);
    } else if (kind == 1) {
      fs::resize_file(file, at);
    } else {
      std::string bytes(std::min(size - at, std::array<uint64_t, 3>{1, 512, 40'000}.at(Below(3))),
                        0);
      if (kind > 2) std::ranges::generate(bytes, [&] { return static_cast<char>(random_()); });
      std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
      stream.seekp(static_cast<std::streamoff>(at)) << bytes;
    }
    const std::array names{"removed", "cut", "zeroed", "garbled", "garbled"};
    return absl::StrCat(file.filename().string(), " ", names.at(kind), " at ", at, " of ", size);
  }

  std::mt19937_64 random_;
  FaultyFiles files_;
  std::unique_ptr<RocksDisk> disk_ = files_.Lock();
  Rig rig_{*disk_};
  Samples written_;
  Time evicted_until_;
  size_t only_in_log_ = 0;
  size_t at_stake_ = 0;
  fs::path last_harmed_;
};

TEST(RandomDamage, NeverStopsAStartAndLosesOnlyWhatItHitAndLists) {
  constexpr uint64_t kTrials = 100;
  const uint64_t round = SeedOfRound();
  for (uint64_t seed = round * kTrials; seed < (round + 1) * kTrials; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    DamageTrial(seed).Run();
  }
}

}  // namespace
}  // namespace gapless::rocks
