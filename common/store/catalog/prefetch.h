#pragma once

#include "common/store/catalog/part.h"

// A parent's parts are far more than the processor's caches hold, and each gets a row a second.
// GCC would take a call to these for one without effect, and drop it.
namespace gapless::store {

[[gnu::always_inline]] inline void PrefetchBytes(const void* begin, const void* end) {
  constexpr int kLineBytes = 64;
  const char* const last = static_cast<const char*>(end) - 1;
  for (const char* at = static_cast<const char*>(begin); at < last; at += kLineBytes) {
    __builtin_prefetch(at);
  }
  __builtin_prefetch(last);
}

// Each readies what a live row touches.
[[gnu::always_inline]] inline void Prefetch(const Part& part) {
  PrefetchBytes(static_cast<const PartDefinition*>(&part), &part + 1);
}
[[gnu::always_inline]] inline void Prefetch(const Dimension& dimension) {
  PrefetchBytes(&dimension.head, &dimension.newest + 1);
}

}  // namespace gapless::store
