#pragma once

#include <string>

#include "common/model/write_batch.h"

namespace gapless::child {

// That of the timestamps in an input's format.
enum class TimeUnit : bool { kMillis, kSeconds };

// Says why a sample at `time` was refused and, where its time suggests one, the likely mistake.
std::string ExplainRefusal(RefusalCause cause, Time time, TimeUnit unit = TimeUnit::kMillis);

// The series and causes of a write's first refusals, on one line. Empty for none.
std::string ListRefusals(const WriteBatch& batch, const WriteResult& result);

// The write's counts, followed by ListRefusals.
std::string DescribeRefusals(const WriteBatch& batch, const WriteResult& result);

}  // namespace gapless::child
