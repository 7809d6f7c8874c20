#pragma once

#include <memory>

#include "common/runtime/options.h"
#include "common/scrub/stats.h"

namespace gapless::verify {
class Peers;
}

namespace gapless::runtime {

class StoreRunner;

// Runs the notary and the scrub. Each reads for minutes on end, so each has a thread of its own,
// and sleeps for most of its time.
class Auditor {
 public:
  // All three must live until Stop.
  Auditor(StoreRunner& runner, verify::Peers& peers, const ServiceOptions& options);
  ~Auditor();

  // On a child, it spends a moment on sealing what is left, so call it while the parents still
  // listen.
  void Stop();

  // Never waits for the disk.
  scrub::ScrubStats scrub_stats() const;

 private:
  class Work;

  const std::unique_ptr<Work> work_;
};

}  // namespace gapless::runtime
