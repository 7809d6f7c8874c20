#include "common/runtime/options.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>

#include "common/base/status.h"
#include "common/flags/flag_types.h"
#include "common/maintenance/housekeeper.h"
#include "common/model/series_name.h"

namespace gapless::runtime {
namespace {

constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 30;

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

flags::FlagType<std::string> NameFlag() {
  return {"NAME", [](std::string_view text) -> absl::StatusOr<std::string> {
            GAPLESS_RETURN_IF_ERROR(CheckNodeName(text));
            return std::string(text);
          }};
}

}  // namespace

void AddServiceFlags(flags::FlagSet& flags, ServiceOptions& options) {
  const bool is_child = options.kind == ServiceKind::kChild;
  flags.Add("name", "What peers and queries call this service", HostName(), NameFlag(),
            &options.name);
  flags.TellIfGiven(&options.is_named);
  flags.Add("data-dir", "Where the store lives",
            absl::StrCat("./gapless-", ToAbsl(NameOf(options.kind)), "-data"),
            flags::TextFlag("DIR"), &options.data_directory);
  flags.Add("grpc-listen", "The address for gRPC", is_child ? "127.0.0.1:7410" : "127.0.0.1:7420",
            flags::ListenAddressFlag(), &options.grpc_listen);
  flags.Add("http-listen", "The address for HTTP", is_child ? "127.0.0.1:7411" : "127.0.0.1:7421",
            flags::ListenAddressFlag(), &options.http_listen);
  access::AddAccessFlags(flags, options.access, options.grpc_listen, options.http_listen);
  flags.Add("retention",
            "How long samples are kept. The store remembers it, and a lower one waits 3 days",
            is_child ? "14d" : "90d",
            flags::DurationFlag(
                {.min = std::chrono::seconds(1), .max = kAllTime.length(), .or_zero = true}),
            &options.retention.usual);
  flags.TellIfGiven(&options.names_retention);
  flags.AddList("retain",
                "How long the series that a selector chooses are kept, in place of --retention. "
                "The first match wins",
                flags::FlagType<RetentionRule>{"SELECTOR=DURATION", RetentionRule::Parse},
                &options.retention.rules);
  flags.AddCheck([&options] {
    // A start that names a retention names all of it, so a rule that it leaves out has ended.
    options.names_rules = options.names_retention || !options.retention.rules.empty();
    return options.retention.rules.size() <= kMaxRetentionRules
               ? absl::OkStatus()
               : absl::InvalidArgumentError(
                     absl::StrCat("--retain is given more than ", kMaxRetentionRules, " times"));
  });
  flags.Add("max-disk",
            "The size of the data directory at which the oldest samples go. Remembered likewise",
            is_child ? "1GiB" : "0",
            flags::SizeFlag({.min = maintenance::kMinDiskCap, .or_zero = true}),
            &options.max_disk_bytes);
  flags.TellIfGiven(&options.names_max_disk);
  flags.Add("scrub-interval", "How often every stored sample is read and checked against its seal",
            "7d",
            flags::DurationFlag(
                {.min = std::chrono::seconds(1), .max = kAllTime.length(), .or_zero = true}),
            &options.scrub_interval);
  flags.AddSwitch("read-only",
                  "Serves the data directory, such as a backup, and changes no byte of it",
                  &options.read_only);
  flags.Add("max-series",
            is_child
                ? "The most series written within 10 to 20 minutes; new ones past it are refused"
                : "The most active series of one child; new ones past it wait",
            is_child ? "1000000" : "5000000", flags::IntegerFlag(), &options.max_series);
  flags.Add("max-read-samples",
            "The most samples that one remote read may return, or one query may hold", "50000000",
            flags::IntegerFlag(), &options.max_read_samples);
  flags.Add("max-queries", "The most PromQL queries and lookups that run at once; others wait", "8",
            flags::IntegerFlag(), &options.max_queries);
  flags.Add("query-timeout", "How long a query or a lookup may take, with its wait", "2m",
            flags::DurationFlag({.min = Millis(1), .max = std::chrono::hours(24)}),
            &options.query_timeout);
  flags.Add("buffer-size", "The send or receive buffer of each replication stream", "8MiB",
            flags::SizeFlag({.min = replication::kMinBufferBytes, .max = kMaxBufferBytes}),
            &options.replication.buffer_bytes);
  flags.Add("compression", "Whether to compress replication, where the peer agrees", "auto",
            flags::ChoiceFlag<bool>({{"auto", true}, {"off", false}}),
            &options.replication.compression);
  flags.Add("log-level", "The least severe messages to log", "info",
            flags::ChoiceFlag<LogLevel>({{"debug", LogLevel::kDebug},
                                         {"info", LogLevel::kInfo},
                                         {"warn", LogLevel::kWarn},
                                         {"error", LogLevel::kError}}),
            &options.log_level);
  flags.Add("log-format", "The format of the log", "text",
            flags::ChoiceFlag<LogFormat>({{"text", LogFormat::kText}, {"json", LogFormat::kJson}}),
            &options.log_format);
}

// Only a parent's own store has children enough to share out. Past a few threads, the commit that
// they all wait for takes most of the time.
int ServiceOptions::replication_threads() const {
  constexpr int kMaxThreads = 8;
  if (kind == ServiceKind::kChild || replication.destination != nullptr) return 1;
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
}

}  // namespace gapless::runtime
