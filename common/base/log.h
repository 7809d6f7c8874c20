#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gapless {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarn, kError };
enum class LogFormat : uint8_t { kText, kJson };

// The value may be any bytes: it is escaped, and cut short when long. An empty one is left out.
struct LogField {
  LogField(std::string_view name, std::string_view text) : key(name), value(text) {}
  LogField(std::string_view name, const absl::Status& status)
      : key(name), value(status.message()) {}
  LogField(std::string_view name, std::integral auto number)
      : key(name), value(std::to_string(number)) {}

  std::string_view key;  // A plain word of ours, other than time, level and msg.
  std::string value;
};
using LogFields = std::initializer_list<LogField>;

// Until this is called, the log is text from the level info up.
void ConfigureLog(LogLevel level, LogFormat format);

// Each writes one line to standard error, from any thread. Above the level debug, lines pass a
// FloodGate, and the fields `suppressed` and `dropped` count what it held back.
void LogDebug(std::string_view message, LogFields fields = {});
void LogInfo(std::string_view message, LogFields fields = {});
void LogWarn(std::string_view message, LogFields fields = {});
void LogError(std::string_view message, LogFields fields = {});

}  // namespace gapless
