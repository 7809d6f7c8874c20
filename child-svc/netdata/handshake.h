#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// An agent opens with something like an HTTP request, and compares the answer with fixed phrases.
namespace gapless::child::netdata {

inline constexpr size_t kMaxHandshakeBytes = size_t{16} * 1024;
inline constexpr std::string_view kHandshakeEnd = "\r\n\r\n";

inline constexpr std::string_view kNotPermitted =
    "You are not permitted to access this. Check the logs for more info.";
inline constexpr std::string_view kAlreadyStreaming =
    "This GUID is already streaming to this server";
inline constexpr std::string_view kTooBusy =
    "The server is too busy now to accept this request. Try later.";
// Netdata 2 first asks each parent for /api/v3/stream_info, and goes on without it.
inline constexpr std::string_view kOnlyStreams =
    "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nContent-Length: 37\r\n"
    "Connection: close\r\n\r\nThis port takes only Netdata streams\n";

struct Release {
  int series = 0;  // The 1 of v1.37.1.
  int number = 0;  // The 37.

  friend auto operator<=>(const Release&, const Release&) = default;
};

// Who is streaming.
struct Agent {
  std::string hostname;
  std::string machine_guid;
  Release release;
  uint32_t capabilities = 0;

  // Whether its live rows have the values that it stores, rather than the collectors' raw numbers.
  bool streams_stored_values() const;
};

struct Handshake {
  // Fails with Unimplemented for a request that does not ask to stream. No error repeats `request`.
  static absl::StatusOr<Handshake> Parse(std::string_view request);

  // Why this agent cannot stream here, whatever its key.
  absl::Status CheckAgent() const;
  // The answer that lets it in. It has the capabilities that both sides have.
  std::string Welcome() const;

  std::string key;
  Agent agent;
};

}  // namespace gapless::child::netdata
