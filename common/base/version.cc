#include "common/base/version.h"

namespace gapless {

std::string_view Version() { return GAPLESS_VERSION; }

}  // namespace gapless
