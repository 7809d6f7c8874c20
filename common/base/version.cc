#include "common/base/version.h"

namespace gapless {

std::string_view Version() { return GAPLESS_VERSION; }

Time BuildTime() { return Time(std::chrono::seconds(GAPLESS_BUILD_TIME)); }

}  // namespace gapless
