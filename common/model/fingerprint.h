#pragma once

#include <cstdint>

#include "common/base/time.h"

namespace gapless {

// The finaliser of SplitMix64: each bit of the result depends on every bit of `x`.
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Stands for a set of samples, so that two stores can tell whether they hold the same without
// sending them. The hash is a sum, and so depends neither on the order nor on the blocks.
struct Fingerprint {
  void Add(uint64_t sample_hash) {
    ++samples;
    hash += sample_hash;
  }
  // For a fingerprint of times alone. A sample never changes, so replication needs no values.
  void AddTime(Time time) { Add(Mix(static_cast<uint64_t>(ToUnixMillis(time)))); }

  Fingerprint& operator+=(const Fingerprint& other) {
    samples += other.samples;
    hash += other.hash;
    return *this;
  }
  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;

  uint64_t samples = 0;
  uint64_t hash = 0;
};

}  // namespace gapless
