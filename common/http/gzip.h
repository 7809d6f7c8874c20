#pragma once

#include "absl/status/status.h"
#include "common/http/http.h"

// Both functions work a bounded piece at a time, and give `sink` no empty piece.
namespace gapless::http {

enum class GzipEffort : bool { kUsual, kLeast };

// Compresses what `source` writes. If `source` fails, the gzip stream is left without its end.
absl::Status Gzip(const ByteSource& source, const ByteSink& sink,
                  GzipEffort effort = GzipEffort::kUsual);

// Inflates the gzip members that `source` writes. A stream that is damaged or ends early is an
// error.
absl::Status Gunzip(const ByteSource& source, const ByteSink& sink);

}  // namespace gapless::http
