#include "child-svc/host/mounts.h"
#include "common/base/status.h"
#include "tests/fuzz/targets.h"

namespace gapless {

void FuzzMounts(std::string_view input) {
  const auto mounts = child::ParseMounts(input);
  if (!mounts.ok()) return;
  for (const auto& machines : {*mounts, child::WithoutSandbox(*mounts)}) {
    const std::vector<child::FileSystem> all = child::ReachableFileSystems(machines, *mounts);
    GAPLESS_CHECK(all.size() <= mounts->size());
    for (const child::FileSystem& file_system : all) GAPLESS_CHECK(!file_system.paths.empty());
  }
}

}  // namespace gapless
