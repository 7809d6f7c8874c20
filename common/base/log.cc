#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/base/clock.h"
#include "common/base/flood_gate.h"
#include "common/base/mutex.h"
#include "common/base/raw.h"
#include "common/base/text.h"

namespace gapless {
namespace {

constexpr size_t kMaxValueBytes = 2048;

struct Level {
  std::string_view name;
  spdlog::level::level_enum severity;
};
constexpr std::array<Level, 4> kLevels{{{"debug", spdlog::level::debug},
                                        {"info", spdlog::level::info},
                                        {"warn", spdlog::level::warn},
                                        {"error", spdlog::level::err}}};

// A JSON string, which logfmt readers accept too.
void AppendString(std::string_view text, std::string& line) {
  line += '"';
  size_t at = 0;
  while (at < std::min(text.size(), kMaxValueBytes)) {
    const std::optional<Utf8Character> character = FirstCharacter(text.substr(at));
    if (!character) {
      line += "\\ufffd";
      ++at;
      continue;
    }
    const uint32_t code = character->code_point;
    if (code == '\n') {
      line += "\\n";
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {  // The control characters.
      absl::StrAppendFormat(&line, "\\u%04x", code);
    } else {
      if (code == '"' || code == '\\') line += '\\';
      line += character->bytes;
    }
    at += character->bytes.size();
  }
  line += at < text.size() ? "...\"" : "\"";
}

bool IsBareWord(std::string_view text) {
  return !text.empty() && text.size() <= kMaxValueBytes && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isgraph(c) && c != '"' && c != '=' && c != '\\';
  });
}

void AppendField(LogFormat format, const LogField& field, std::string& line) {
  if (format == LogFormat::kJson) {
    line += ',';
    AppendString(field.key, line);
    line += ':';
  } else {
    line.append(" ").append(field.key).append("=");
  }
  if (format == LogFormat::kText && IsBareWord(field.value)) {
    line += field.value;
  } else {
    AppendString(field.value, line);
  }
}

class Log {
 public:
  // Never destroyed, since libraries' threads may log while the process exits.
  static Log& Get() {
    static Log* const log = new Log;
    return *log;
  }

  void Configure(LogLevel level, LogFormat format) {
    const MutexLock lock(mutex_);
    lowest_ = level;
    format_ = format;
    logger_.set_level(spdlog::level::debug);
    logger_.set_pattern(format == LogFormat::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ"%v})"
                                                   : "time=%Y-%m-%dT%H:%M:%S.%eZ%v",
                        spdlog::pattern_time_type::utc);
  }

  void Write(LogLevel level, std::string_view message, LogFields fields) {
    if (level < lowest_) return;
    const MutexLock lock(mutex_);
    std::string line;
    AppendField(format_, {"level", kLevels[Raw(level)].name}, line);
    AppendField(format_, {"msg", message}, line);
    for (const LogField& field : fields) {
      if (!field.value.empty()) AppendField(format_, field, line);
    }
    if (level != LogLevel::kDebug) {
      const auto pass = gates_[Raw(level)].Admit(line, MonotonicNow());
      if (!pass) return;
      if (pass->suppressed > 0) AppendField(format_, {"suppressed", pass->suppressed}, line);
      if (pass->dropped > 0) AppendField(format_, {"dropped", pass->dropped}, line);
    }
    logger_.log(kLevels[Raw(level)].severity, spdlog::string_view_t(line));
  }

 private:
  Log() { Configure(LogLevel::kInfo, LogFormat::kText); }

  std::atomic<LogLevel> lowest_{};
  Mutex mutex_;
  LogFormat format_ ABSL_GUARDED_BY(mutex_){};
  // Each level has its own gate, so that a flood of lesser lines cannot hide an error.
  std::array<FloodGate, kLevels.size()> gates_ ABSL_GUARDED_BY(mutex_);
  spdlog::logger logger_ ABSL_GUARDED_BY(mutex_){"gapless",
                                                 std::make_shared<spdlog::sinks::stderr_sink_st>()};
};

}  // namespace

void ConfigureLog(LogLevel level, LogFormat format) { Log::Get().Configure(level, format); }

void LogDebug(std::string_view message, LogFields fields) {
  Log::Get().Write(LogLevel::kDebug, message, fields);
}

void LogInfo(std::string_view message, LogFields fields) {
  Log::Get().Write(LogLevel::kInfo, message, fields);
}

void LogWarn(std::string_view message, LogFields fields) {
  Log::Get().Write(LogLevel::kWarn, message, fields);
}

void LogError(std::string_view message, LogFields fields) {
  Log::Get().Write(LogLevel::kError, message, fields);
}

}  // namespace gapless
