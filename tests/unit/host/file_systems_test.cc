#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "child-svc/host/mounts.h"
#include "child-svc/host/space_probes.h"
#include "common/base/clock.h"

namespace gapless::child {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

constexpr const char* kMachinesMounts = R"(1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
2 1 0:5 / /dev/shm rw - tmpfs tmpfs rw
3 1 8:2 / /home rw shared:2 master:3 - xfs /dev/sda2 rw,prjquota
4 1 0:40 / /mnt/my\040files rw - autofs systemd-1 rw
5 4 0:41 /a /mnt/my\040files ro - nfs4 nas:/a rw
6 1 7:0 / /snap/core ro - squashfs /dev/loop0 ro
7 1 8:1 /x /var/lib/docker/x rw - ext4 /dev/sda1 rw
8 1 0:50 / /run rw - tmpfs  rw
)";

// Each as its mount point, "ro" if it is read-only, and the paths at which it is measured.
std::vector<std::string> Described(const std::vector<Mount>& machines, const char* own) {
  std::vector<std::string> all;
  for (const auto& [mount, paths] : ReachableFileSystems(machines, ParseMounts(own).value())) {
    all.push_back(mount.point +
                  (mount.is_mount_read_only || mount.is_device_read_only ? " ro:" : ":"));
    for (const MountPath& path : paths) absl::StrAppend(&all.back(), " ", path.path);
  }
  return all;
}

TEST(Mounts, OnTheMachineAllButNodeExportersExclusionsAreMeasuredInPlace) {
  EXPECT_THAT(Described(*ParseMounts(kMachinesMounts), kMachinesMounts),
              ElementsAre("/: / /var/lib/docker/x", "/home: /home",
                          "/mnt/my files ro: /mnt/my files", "/run: /run"));
  EXPECT_EQ(ParseMounts("1 0 8:1 / / rw - ext4 a rw\n1 0 8:1 / / rw -\n").status().message(),
            "line 2: expected a mount");
}

TEST(Mounts, AContainerMeasuresOnlyWhatItSharesWithTheMachine) {
  EXPECT_THAT(Described(*ParseMounts(kMachinesMounts), R"(20 9 0:90 / / ro - overlay overlay rw
21 20 8:1 /var/lib/gapless /data ro - ext4 /dev/sda1 rw
22 20 8:2 /under/a/quota /home rw - xfs /dev/sda2 rw,prjquota
23 20 0:41 /b /other/export rw - nfs4 nas:/b rw
24 20 0:91 / /run rw - tmpfs tmpfs rw
)"),
              ElementsAre("/: /data"));
}

TEST(Mounts, TheSandboxOfAServiceAddsNoMountAndMakesNoneReadOnly) {
  const char* own = R"(31 30 8:1 /tmp/systemd-private-x/tmp /tmp rw - ext4 /dev/sda1 rw
30 9 8:1 / / ro - ext4 /dev/sda1 rw
32 30 0:50 /systemd/inaccessible/dir /home ro - tmpfs tmpfs rw
33 30 0:50 / /run ro - tmpfs tmpfs rw
34 30 8:3 / /broken ro - ext4 /dev/sda3 ro
35 30 8:4 /systemd-private-x/tmp /var/tmp rw - ext4 /dev/sda4 rw
)";
  EXPECT_THAT(Described(WithoutSandbox(*ParseMounts(own)), own),
              ElementsAre("/: / /tmp", "/run: /run /home", "/broken ro: /broken"));
}

TEST(SpaceProbes, HungMountsHoldUpNoOtherAndAreAskedOnce) {
  std::promise<void> release;
  const auto asked = std::make_shared<std::atomic<int>>();
  const auto measure = [asked, released = release.get_future().share()](
                           const std::vector<MountPath>& paths) -> std::optional<Space> {
    if (paths.at(0).path == "hung" && released.wait_for(0s) != std::future_status::ready) {
      ++*asked;
      released.wait();
    }
    return Space{.size_bytes = 7};
  };
  constexpr int kHung = 40;
  std::vector<FileSystem> all;
  for (int i = 0; i <= kHung; ++i) {
    all.push_back({{.id = absl::StrCat(i)}, {{i < kHung ? "hung" : "sound"}}});
  }
  SpaceProbes probes({.measure = measure, .wait = 1ms, .timeout = 50ms});
  const auto comes_to = [&](int timeouts) {
    for (const Instant end = MonotonicNow() + 60s; MonotonicNow() < end;) {
      int as_expected = 0;
      const std::vector<std::optional<Space>> spaces = probes.Measure(all);
      for (int i = 0; i <= kHung; ++i) {
        const Space space = spaces.at(i).value_or(Space());
        as_expected += i < timeouts ? space.error == "mountpoint timeout" : space.size_bytes == 7;
      }
      if (as_expected == kHung + 1 && *asked >= kHung) return true;
    }
    return false;
  };
  EXPECT_TRUE(comes_to(kHung));
  EXPECT_EQ(*asked, kHung);
  release.set_value();
  EXPECT_TRUE(comes_to(0));
}

TEST(SpaceProbes, APathThatLeadsToAnotherMountIsNotMeasured) {
  EXPECT_FALSE(MeasureSpace({{"/", "no such id"}, {"/no/such/path", "1"}}));
}

}  // namespace
}  // namespace gapless::child
