#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/base/mutex.h"

namespace gapless::child {

// Why a piece of input never reached the store.
enum class Omission : uint8_t { kMalformed, kFiltered, kRepeated };
inline constexpr size_t kOmissionKinds = 3;

// The value of the `cause` label.
std::string_view NameOf(Omission omission);

// Counts what each input leaves out. An "origin" names the input, such as "import". Thread-safe.
class Omissions {
 public:
  using ByOrigin = std::map<std::string, std::array<uint64_t, kOmissionKinds>, std::less<>>;

  void Add(std::string_view origin, Omission omission, size_t count);

  ByOrigin Snapshot() const;

 private:
  mutable Mutex mutex_;
  ByOrigin counts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::child
