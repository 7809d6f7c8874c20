// Seeded histories, each followed by seeded damage to one or two files.

#include <gtest/gtest.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/rocks/commit_chain.h"
#include "common/store/samples/evict.h"
#include "tests/support/store/rig.h"
#include "tests/unit/rocks/faulty_files.h"

namespace gapless {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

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
    rig_.ExpectRecorded(written_, GapReason::kDamaged, kChild);
    rig_.Reopen();
    EXPECT_TRUE(rig_.Read() == intact);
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
    rows.AddTo(written_);
    if (Below(10) == 0) EvictUntil(rows.last() - 1s * Below(100));
    if (Below(3) == 0) rig_.Seal();
    if (Below(8) == 0) {
      rig_.Finish();
      rig_.Reopen();
    }
    if (Below(4) == 0) rig_.Reopen();
  }

  void EvictUntil(Time until) {
    evicted_until_ = std::max(evicted_until_, until);
    ASSERT_OK(rig_.Edit(kChild, [&](ChildStore& child) {
      return Evict(child, until, GapReason::kEvicted).status();
    }));
  }

  std::string Harm() {
    std::vector<fs::path> files = ListFiles(files_.tables(), "");
    std::erase_if(files, [](const fs::path& file) {
      return FileBytes(file) == 0 || file.filename() == kCommitFile;
    });
    const fs::path file = files[Below(files.size())];
    const uint64_t size = FileBytes(file);
    const uint64_t at = Below(size);
    const size_t kind = Below(5);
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
};

TEST(RandomDamage, OfTwoFilesInWaysThatAreRare) {
  DamageTrial(2953).Run();  // A hole in the log, and the state table cannot show it.
  DamageTrial(3169).Run();  // A chart's state and its blocks, and not its definition.
}

TEST(RandomDamage, NeverStopsAStartOrLosesASampleInSilence) {
  constexpr uint64_t kTrials = 100;
  const uint64_t round = SeedOfRound();
  for (uint64_t seed = round * kTrials; seed < (round + 1) * kTrials; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    DamageTrial(seed).Run();
  }
}

}  // namespace
}  // namespace gapless
