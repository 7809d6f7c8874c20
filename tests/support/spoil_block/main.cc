// Flips one bit of one value in a stopped parent's data directory, and leaves every checksum good.

#include <iostream>
#include <random>

#include "common/base/status.h"
#include "common/rocks/rocks_disk.h"
#include "common/store/store.h"
#include "tests/support/store/spoil.h"

int main(int argc, char** argv) {
  using namespace gapless;  // NOLINT(google-build-using-namespace)
  if (argc != 5) {
    std::cerr << "usage: spoil_block DIRECTORY PARENT CHILD METRIC\n";
    return 2;
  }
  const auto disk = rocks::RocksDisk::Lock(argv[1], rocks::RocksOptionsFor(0, true)).value();
  const auto store =
      store::Store::Open(*disk, {argv[2], std::mt19937_64(std::random_device()())}).value();
  store::WriteTxn transaction = store->Write().value();
  store::ChildStore* child = transaction.Find(argv[3]);
  GAPLESS_CHECK(child != nullptr);
  const auto flip = [](Columns& columns) {
    std::vector<Point>& points = columns.front().points;
    points[points.size() / 2].bits ^= uint64_t{1} << 40;
  };
  GAPLESS_CHECK(SpoilBlock(*child, argv[4], kAllTime.after, flip).ok());
  GAPLESS_CHECK(transaction.Commit().ok());
}
