#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "child-svc/host/mounts.h"
#include "common/base/time.h"

namespace gapless::child {

struct Space {
  std::string error;  // As node_exporter's label device_error has it. With one, the rest is zero.
  double size_bytes = 0;
  double free_bytes = 0;
  double available_bytes = 0;
  double files = 0;
  double free_files = 0;
};

// Asks the first of `paths` that leads to its mount. Nothing if none does. It may block for ever.
std::optional<Space> MeasureSpace(const std::vector<MountPath>& paths);

// Measures file systems on other threads, since a mount whose server is gone blocks whoever asks,
// and the call cannot be interrupted. Such a mount costs one thread until it answers.
class SpaceProbes {
 public:
  struct Options {
    // It must not refer to anything, since a thread that is blocked outlives its owner.
    std::function<std::optional<Space>(const std::vector<MountPath>&)> measure = MeasureSpace;
    Millis wait{100};                          // How long Measure waits for answers.
    Millis timeout = std::chrono::seconds(5);  // When a mount without an answer counts as failed.
  };

  explicit SpaceProbes(Options options);

  // One result for each file system. One that is slow has its previous result, until the timeout.
  std::vector<std::optional<Space>> Measure(std::span<const FileSystem> file_systems);

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
};

}  // namespace gapless::child
