// Times the notary and the scrub on a data directory that fleet_month has written, and leaves it
// sealed. Each runs
// without its pauses, so the times are those of one core.

#include <ctime>
#include <iostream>
#include <random>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/rocks/rocks_disk.h"
#include "common/scrub/scrubber.h"
#include "common/seals/notary.h"
#include "common/store/format/shared_records.h"
#include "common/verify/remote.h"

namespace gapless {
namespace {

class NoPeers final : public verify::Peers {
 public:
  absl::StatusOr<std::unique_ptr<verify::Remote>> Connect(
      const std::string& /*child*/, std::function<bool()> /*is_cancelled*/) override {
    return absl::UnavailableError("not connected");
  }
  std::vector<std::unique_ptr<verify::Remote>> ConnectSiblings(
      const std::string& /*child*/, std::function<bool()> /*is_cancelled*/) override {
    return {};
  }
};

std::unique_ptr<store::Store> OpenAs(tables::Disk& disk, const std::string& name) {
  return store::Store::Open(disk, {name, std::mt19937_64(std::random_device()())}).value();
}

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// The store plays the child for a while. Returns the seconds that the notary took.
double SealAs(tables::Disk& disk, const std::string& name) {
  const auto store = OpenAs(disk, name);
  std::optional<store::Upstream> upstream;
  const auto swap_upstream = [&](store::ChildStore& child) {
    std::swap(child.EditState().upstream, upstream);
    return absl::OkStatus();
  };
  GAPLESS_CHECK(maintenance::EditChild(*store, name, swap_upstream).ok());
  const double began = CpuSeconds();
  GAPLESS_CHECK(seals::Notary(*store).SealAll(WallNow(), [] { return true; }).ok());
  const double seconds = CpuSeconds() - began;
  GAPLESS_CHECK(maintenance::EditChild(*store, name, swap_upstream).ok());
  return seconds;
}

void Measure(const std::string& directory) {
  const auto disk = rocks::RocksDisk::Lock(directory, rocks::RocksOptionsFor(0, true)).value();
  const std::vector<std::string> children = maintenance::ChildNames(*OpenAs(*disk, "hub")).value();
  double seconds = 0;
  for (const std::string& name : children) seconds += SealAs(*disk, name);
  std::cout << "sealing " << children.size() << " children: " << seconds << " s\n";

  const auto store = OpenAs(*disk, "hub");
  const Seal seal = store->Read()->Find(children.front())->seals().Read(kAllTime).value().at(1);
  std::cout << "a seal of " << seal.tally.size() << " groups: " << store::EncodeSeal(seal).size()
            << " bytes\n";

  NoPeers peers;
  Time clock = WallNow();
  scrub::Scrubber scrubber(*store, peers,
                           {.interval = std::chrono::days(7),
                            .wall_clock = [&] { return clock; },
                            .retention = [] { return Retention(); }});
  scrubber.Step(MonotonicNow());
  clock += scrub::Scrubber::kFirstDelay;
  const double began = CpuSeconds();
  while (scrubber.Step(MonotonicNow())) continue;
  const scrub::ScrubStats stats = scrubber.stats();
  std::cout << "scrubbing " << stats.samples << " samples: " << CpuSeconds() - began << " s, "
            << stats.mismatches << " mismatches\n";
}

}  // namespace
}  // namespace gapless

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: seal_speed DIRECTORY\n";
    return 2;
  }
  gapless::Measure(argv[1]);
}
