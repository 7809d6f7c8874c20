#pragma once

#include <string_view>

#include "common/base/status.h"
#include "common/base/time.h"
#include "common/model/labels.h"
#include "gapless/store/v1/records.pb.h"

// What the encodings of all records share. Only their source files include it.
namespace gapless::store {

namespace pb = store::v1;

inline absl::Status Malformed(std::string_view what) {
  return absl::DataLossError(absl::StrCat("a record of type ", ToAbsl(what), " is malformed"));
}

template <typename Message>
absl::StatusOr<Message> Parse(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Malformed(message.GetTypeName());
  }
  return message;
}

inline absl::StatusOr<Labels> GetLabels(const std::string& packed) {
  auto labels = Labels::FromPacked(packed);
  if (!labels.ok()) return Malformed("labels");
  return labels;
}

inline void PutSpan(TimeRange range, pb::Span& span) {
  span.set_after(ToUnixMillis(range.after));
  span.set_length(range.length().count());
}

inline TimeRange RangeOf(const pb::Span& span) {
  return {FromUnixMillis(span.after()), FromUnixMillis(span.after() + span.length())};
}

}  // namespace gapless::store
