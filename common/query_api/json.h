#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/http/http.h"
#include "common/model/labels.h"
#include "common/promql/samples.h"

namespace gapless::query_api {

// JSON with the forms of Prometheus's API. The caller writes the punctuation between values.
class Json {
 public:
  Json& Raw(std::string_view text) {
    text_ += text;
    return *this;
  }
  // A comma, unless an array or an object has just begun.
  Json& Next();

  // A byte that is not UTF-8 becomes U+FFFD.
  Json& String(std::string_view text);
  Json& Strings(std::span<const std::string> texts);
  Json& Object(const Labels& labels);
  // As a number of seconds.
  Json& Timestamp(Time time);
  // As a string, with the fewest digits that read back as the same value.
  Json& Float(double value);
  // Each as [time, value].
  Json& Pair(Point point);
  Json& Pair(const promql::HistogramPoint& point);

  // Hands over what has been written, if that is enough to be worth it.
  absl::Status FlushIfLong(const http::ByteSink& sink) {
    return text_.size() < kPieceBytes ? absl::OkStatus() : Flush(sink);
  }
  absl::Status Flush(const http::ByteSink& sink);

  // Since the last flush.
  const std::string& text() const { return text_; }

 private:
  static constexpr size_t kPieceBytes = size_t{64} * 1024;

  std::string text_;
  char last_flushed_ = '[';
};

}  // namespace gapless::query_api
