#include "common/server/reloader.h"

#include <chrono>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/access/access.h"
#include "common/base/clock.h"
#include "common/base/log.h"

namespace gapless::server {

std::string Reloader::Result::ToText() const {
  std::string text = faults.empty() ? "reloaded\n" : "not reloaded; the former settings stay\n";
  for (const absl::Status& fault : faults) absl::StrAppend(&text, fault.message(), "\n");
  if (!awaiting_restart.empty()) {
    absl::StrAppend(&text, "these take a restart: ", absl::StrJoin(awaiting_restart, ", "), "\n");
  }
  return text;
}

absl::Status Reloader::Start(const Loading& loading, Server& server) {
  const MutexLock lock(reload_mutex_);
  server_ = &server;
  loading.ApplyTo(server);
  Record({});
  return server.Start();
}

Reloader::Result Reloader::Reload(const char* cause) {
  const MutexLock lock(reload_mutex_);
  // A mistake in another file must not keep a revoked token in force, so these go first.
  access_.ReloadNow();
  const Program::Settings next = ReadSettings();
  Loading loading;
  loading.NoteAll(next.flags.faults);
  if (loading.faults().empty()) next.Load(loading);
  for (const auto& [flag, fault] : access_.faults()) loading.Note(fault);

  Result result{.faults = loading.faults()};
  for (const absl::Status& fault : result.faults) {
    LogError("cannot reload; the former settings stay", {{"cause", cause}, {"reason", fault}});
  }
  if (result.faults.empty()) {
    loading.ApplyTo(*server_);
    result.awaiting_restart = AwaitingRestart(next, loading);
    LogInfo("reloaded the configuration", {{"cause", cause}});
  }
  if (!result.awaiting_restart.empty()) {
    LogWarn("some changed settings take a restart",
            {{"settings", absl::StrJoin(result.awaiting_restart, ",")}});
  }
  Record(result);
  return result;
}

Program::Settings Reloader::ReadSettings() const {
  // A pipe would now be empty, or wait for a writer.
  std::error_code ignored;
  const bool is_pipe = std::filesystem::is_other(first_.flags.config_file, ignored);
  return is_pipe ? first_ : program_.ReadSettings();
}

std::vector<std::string> Reloader::AwaitingRestart(const Program::Settings& next,
                                                   const Loading& loading) const {
  std::vector<std::string> names;
  for (const auto& [flag, values] : next.flags.written) {
    if (!loading.Applies(flag) && values != first_.flags.written.at(flag)) names.push_back(flag);
  }
  return names;
}

void Reloader::Record(const Result& result) {
  const MutexLock lock(mutex_);
  has_failed_ = !result.faults.empty();
  if (has_failed_) return;
  succeeded_at_ = WallNow();
  awaiting_restart_ = result.awaiting_restart;
}

void Reloader::AddMetrics(metrics::MetricsPage& page) const {
  const MutexLock lock(mutex_);
  page.Add("gapless_config_last_reload_successful", "0 if the last reload found a fault.", {},
           !has_failed_);
  page.Add("gapless_config_last_reload_success_timestamp_seconds",
           "When the configuration in force was read.", {},
           std::chrono::duration<double>(succeeded_at_.time_since_epoch()).count());
  for (const std::string& flag : awaiting_restart_) {
    page.Add("gapless_config_restart_pending", "A changed setting that takes a restart. Always 1.",
             {{"setting", flag}}, 1);
  }
}

}  // namespace gapless::server
