#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "common/store/samples/fingerprints.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless {
namespace {

Fingerprint FingerprintIn(Rig& rig, TimeRange range) {
  Fingerprint fingerprint;
  rig.With(kChild, [&](store::ChildStore& child) {
    const store::Part& part = *child.catalog().Find(PartId{}).value();
    fingerprint = store::FingerprintOf(child, part, range).value();
  });
  return fingerprint;
}

TEST(Fingerprint, FollowsTheSamplesAndNotHowTheyAreStored) {
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    std::mt19937 random(seed);
    const auto some_time = [&] { return kStart + std::chrono::minutes(random() % 2000); };
    Samples samples;
    while (samples.size() < 600) samples[{"m", static_cast<int>(random() % 3), some_time()}] = 1;
    std::vector<std::pair<Place, uint64_t>> list(samples.begin(), samples.end());

    MemoryDisk disk;
    MemoryDisk other_disk;
    Rig whole(disk);
    Rig piecemeal(other_disk);
    ASSERT_OK(whole.Write(ToBatch(list)).status());
    whole.Seal();
    std::ranges::shuffle(list, random);
    for (auto it = list.begin(); it != list.end(); it += 100) {
      if (it != list.begin()) piecemeal.Seal();
      ASSERT_OK(piecemeal.Write(ToBatch({it, it + 100})).status());
    }
    for (int i = 0; i < 20; ++i) {
      const TimeRange range = i == 0 ? kAllTime : TimeRange{some_time(), some_time()};
      const Fingerprint fingerprint = FingerprintIn(whole, range);
      ASSERT_EQ(fingerprint, FingerprintIn(piecemeal, range)) << seed;
      ASSERT_EQ(fingerprint.samples, std::ranges::count_if(list, [&](const auto& sample) {
                  return range.Contains(sample.first.time);
                }));
    }

    // The same times and the same counts, but each under the other series.
    const Time a = kStart + Millis(1);
    const Time b = kStart + Millis(2);
    ASSERT_OK(whole.Write(ToBatch({{{"m", 0, a}, 1}, {{"m", 1, b}, 1}})).status());
    ASSERT_OK(piecemeal.Write(ToBatch({{{"m", 1, a}, 1}, {{"m", 0, b}, 1}})).status());
    ASSERT_NE(FingerprintIn(whole, kAllTime), FingerprintIn(piecemeal, kAllTime)) << seed;
  }
}

}  // namespace
}  // namespace gapless
