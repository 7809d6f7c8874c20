#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/kubernetes/objects.h"

// Reads the API server's JSON. A field of an unexpected type counts as absent.
namespace gapless::kubernetes {

// One answer to a list.
struct Page {
  std::vector<Object> objects;
  std::string version;  // From which to watch. Not empty.
  std::string next;     // Asks for the next page. Empty on the last.
};

// The API's Status object.
struct ApiError {
  int code = 0;
  std::string message;
};

// One line of a watch.
struct WatchEvent {
  enum class Type : uint8_t { kPut, kDelete, kBookmark, kError };

  Type type{};
  Object object;        // With kPut and kDelete.
  std::string version;  // With all but kError. Not empty.
  ApiError error;
};

absl::StatusOr<Page> ParsePage(Kind kind, std::string_view json);
absl::StatusOr<WatchEvent> ParseWatchEvent(Kind kind, std::string_view json);
// The message in the body of a failed call, or "" if that is not a Status object.
std::string ParseErrorMessage(std::string_view json);

}  // namespace gapless::kubernetes
