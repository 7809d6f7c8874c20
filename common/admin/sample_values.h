#pragma once

#include "common/model/sample.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::admin {

// Sets the value, the histogram or the exemplars of a sample.
void PutValue(uint64_t bits, const Payloads& payloads, v1::QueryResponse::Sample& sample);

}  // namespace gapless::admin
