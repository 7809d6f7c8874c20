#pragma once

#include <curl/curl.h>

#include <array>
#include <atomic>
#include <string>

#include "absl/status/status.h"

namespace gapless::http {

// One libcurl handle with its connection, whose transfers another thread can end. For HttpClient.
class CurlSession {
 public:
  CurlSession();
  CurlSession(const CurlSession&) = delete;
  CurlSession& operator=(const CurlSession&) = delete;
  ~CurlSession();

  // Forgets the options, and keeps the connection.
  void Reset();

  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(easy_, option, value);
  }

  // Runs the transfer that the options describe. A time-out is DeadlineExceeded.
  absl::Status Perform();

  // Facts about the last transfer. One that is absent is zero or empty.
  template <typename Value>
  Value Info(CURLINFO info) const {
    Value value{};
    curl_easy_getinfo(easy_, info, &value);
    return value;
  }
  std::string Text(CURLINFO info) const;
  std::string Header(const char* name) const;

  void Cancel();

 private:
  absl::Status StatusOf(CURLcode code) const;

  CURLM* multi_ = nullptr;
  CURL* easy_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace gapless::http
