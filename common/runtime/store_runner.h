#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/base/periodic.h"
#include "common/maintenance/housekeeper.h"
#include "common/runtime/options.h"
#include "common/store/store.h"

namespace gapless::runtime {

// A service's open store, with the thread that keeps house for it.
class StoreRunner {
 public:
  // `disk` must outlive the result.
  static absl::StatusOr<std::unique_ptr<StoreRunner>> Open(tables::Disk& disk,
                                                           const ServiceOptions& options);
  // Tidies up for a moment first.
  ~StoreRunner();

  store::Store& store() { return *store_; }
  maintenance::Housekeeper& housekeeper() { return housekeeper_; }

  // Whether about `bytes` may be written at once, under --max-disk. It never waits, and has room
  // made in the background if that is needed.
  bool HasRoomFor(uint64_t bytes);

 private:
  StoreRunner(std::unique_ptr<store::Store> store, tables::Disk& disk,
              const ServiceOptions& options);

  void Tick();

  const std::unique_ptr<store::Store> store_;
  maintenance::Housekeeper housekeeper_;
  std::unique_ptr<Periodic> thread_;
  std::unique_ptr<Periodic> evictor_;  // Only under a cap.
};

}  // namespace gapless::runtime
