#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/model/legacy_name.h"
#include "common/query/read_memory.h"
#include "common/store/store.h"

namespace gapless::query {

// Before and after decompression.
inline constexpr size_t kMaxReadRequestBytes = size_t{4} << 20;
inline constexpr size_t kMaxReadQueries = 64;

struct ReadOptions {
  size_t max_samples = 0;  // 0 is no limit.
  std::string only_child;  // Every child, when empty.
  NameStyle name_style = NameStyle::kExact;
  // Marks the series that the reader wrote itself, and so has already. They are left out, unless a
  // query requires this label, which the reader's own copies lack. None, when the name is empty.
  Label own_label;
};

struct ReadAnswer {
  using Sink = std::function<absl::Status(std::string_view)>;

  bool is_streamed = false;  // XOR chunks in frames, and otherwise one snappy block of samples.
  bool holds_only_spare_memory = false;
  // Call it once. A streamed answer is read from the store only now, and so may still fail.
  std::function<absl::Status(const Sink&)> write;
};

// Prometheus's remote read. `body` is the request as it came. Fails with InvalidArgument for a bad
// request, and for one past a limit.
absl::StatusOr<ReadAnswer> AnswerRemoteRead(store::Store& store, const ReadAccount& account,
                                            std::string_view body, const ReadOptions& options);

}  // namespace gapless::query
