#pragma once

#include <cstdint>
#include <string>

#include "common/access/options.h"
#include "common/base/host_port.h"
#include "common/base/log.h"
#include "common/flags/flags.h"
#include "common/model/retention.h"
#include "common/replication/config.h"

namespace gapless::runtime {

enum class ServiceKind : uint8_t { kChild, kParent };

inline std::string_view NameOf(ServiceKind kind) {
  return kind == ServiceKind::kChild ? "child" : "parent";
}

// The settings that both services have. A limit of 0 is none.
struct ServiceOptions {
  int replication_threads() const;

  ServiceKind kind{};
  std::string name;
  bool is_named = true;  // By --name, and not by default.
  std::string data_directory;
  HostPort grpc_listen;
  HostPort http_listen;
  access::AccessOptions access;
  RetentionPolicy retention;
  uint64_t max_disk_bytes = 0;
  // Whether each flag was given. If not, the limit that the store remembers comes first.
  bool names_retention = true;
  bool names_rules = true;
  bool names_max_disk = true;
  bool read_only = false;
  Millis scrub_interval{0};
  size_t max_series = 0;
  size_t max_read_samples = 0;
  size_t max_queries = 0;
  Millis query_timeout{0};
  replication::ReplicationConfig replication;
  LogLevel log_level{};
  LogFormat log_format{};
};

// The defaults follow `options.kind`.
void AddServiceFlags(flags::FlagSet& flags, ServiceOptions& options);

}  // namespace gapless::runtime
