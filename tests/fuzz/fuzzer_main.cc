#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/status.h"
#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto run = [] {
    google::protobuf::SetLogHandler(nullptr);
    const char* name = std::getenv("FUZZ_TARGET");
    GAPLESS_CHECK(name != nullptr);
    const auto* target = std::ranges::find(gapless::kFuzzTargets, name, &gapless::FuzzTarget::name);
    GAPLESS_CHECK(target != gapless::kFuzzTargets.end());
    return target->run;
  }();
  run({data, size});
  return 0;
}
