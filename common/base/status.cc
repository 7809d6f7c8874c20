#include "common/base/status.h"

#include <cstdio>
#include <cstdlib>

namespace gapless {

void FailCheck(const char* condition, const char* file, int line) {
  (void)std::fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
  std::abort();
}

}  // namespace gapless
