#include "child-svc/host/proc_files.h"

#include <fast_float/fast_float.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "child-svc/input/words.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

using enum MetricType;

// A column of numbers, and the conversion to its metric's unit.
struct Field {
  MetricSpec metric;
  double multiplier = 1;
  double divisor = 1;
};

constexpr double kTicksPerSecond = 100;  // USER_HZ
constexpr double kSectorBytes = 512;

constexpr Field Count(std::string_view name, std::string_view help) {
  return {{name, kCounter, help}};
}
constexpr Field Sectors(std::string_view name, std::string_view help) {
  return {{name, kCounter, help}, kSectorBytes};
}
constexpr Field Milliseconds(std::string_view name, std::string_view help) {
  return {{name, kCounter, help}, 1, 1000};
}

// The kernel's idle and iowait times can step back a little.
constexpr MetricSpec kCpu{"node_cpu_seconds_total", kCounter, "CPU time, by mode.", 3};
constexpr MetricSpec kGuestCpu{"node_cpu_guest_seconds_total", kCounter,
                               "CPU time given to virtual machines, by mode.", 3};
constexpr std::array<std::string_view, 10> kCpuModes{"user", "nice",    "system", "idle", "iowait",
                                                     "irq",  "softirq", "steal",  "user", "nice"};
constexpr size_t kFirstGuestMode = 8;

constexpr std::array<std::pair<std::string_view, MetricSpec>, 6> kStatLines{{
    {"intr", {"node_intr_total", kCounter, "Interrupts handled."}},
    {"ctxt", {"node_context_switches_total", kCounter, "Context switches."}},
    {"btime", {"node_boot_time_seconds", kGauge, "Unix time of the last boot."}},
    {"processes", {"node_forks_total", kCounter, "Processes and threads created."}},
    {"procs_running", {"node_procs_running", kGauge, "Tasks that can run."}},
    {"procs_blocked", {"node_procs_blocked", kGauge, "Tasks that wait for I/O."}},
}};

constexpr std::array kLoadFields{
    Field{{"node_load1", kGauge, "Load average over 1 minute."}},
    Field{{"node_load5", kGauge, "Load average over 5 minutes."}},
    Field{{"node_load15", kGauge, "Load average over 15 minutes."}},
};

constexpr std::array kDiskFields{
    Count("node_disk_reads_completed_total", "Reads finished."),
    Count("node_disk_reads_merged_total", "Reads merged with a neighbour."),
    Sectors("node_disk_read_bytes_total", "Bytes read."),
    Milliseconds("node_disk_read_time_seconds_total", "Time taken by reads."),
    Count("node_disk_writes_completed_total", "Writes finished."),
    Count("node_disk_writes_merged_total", "Writes merged with a neighbour."),
    Sectors("node_disk_written_bytes_total", "Bytes written."),
    Milliseconds("node_disk_write_time_seconds_total", "Time taken by writes."),
    Field{{"node_disk_io_now", kGauge, "Requests in flight."}},
    Milliseconds("node_disk_io_time_seconds_total", "Time with a request in flight."),
    Milliseconds("node_disk_io_time_weighted_seconds_total", "Time in flight of all requests."),
    Count("node_disk_discards_completed_total", "Discards finished."),
    Count("node_disk_discards_merged_total", "Discards merged with a neighbour."),
    Count("node_disk_discarded_sectors_total", "Sectors discarded."),
    Milliseconds("node_disk_discard_time_seconds_total", "Time taken by discards."),
    Count("node_disk_flush_requests_total", "Flushes finished."),
    Milliseconds("node_disk_flush_requests_time_seconds_total", "Time taken by flushes."),
};
// Discards came with Linux 4.18, and flushes with 5.5.
constexpr size_t kRequiredDiskFields = 11;

constexpr std::array kNetworkFields{
    Count("node_network_receive_bytes_total", "Bytes received."),
    Count("node_network_receive_packets_total", "Packets received."),
    Count("node_network_receive_errs_total", "Errors in receiving."),
    Count("node_network_receive_drop_total", "Received packets that were dropped."),
    Count("node_network_receive_fifo_total", "Overruns of the receive queue."),
    Count("node_network_receive_frame_total", "Malformed frames received."),
    Count("node_network_receive_compressed_total", "Compressed packets received."),
    Count("node_network_receive_multicast_total", "Multicast packets received."),
    Count("node_network_transmit_bytes_total", "Bytes sent."),
    Count("node_network_transmit_packets_total", "Packets sent."),
    Count("node_network_transmit_errs_total", "Errors in sending."),
    Count("node_network_transmit_drop_total", "Outgoing packets that were dropped."),
    Count("node_network_transmit_fifo_total", "Underruns of the send queue."),
    Count("node_network_transmit_colls_total", "Collisions in sending."),
    Count("node_network_transmit_carrier_total", "Carrier errors in sending."),
    Count("node_network_transmit_compressed_total", "Compressed packets sent."),
};

absl::StatusOr<double> TakeField(std::string_view& line) {
  const std::string_view word = TakeWord(line);
  double number = 0;
  const auto [end, error] = fast_float::from_chars(word.begin(), word.end(), number);
  if (error == std::errc() && end == word.end() && std::isfinite(number)) return number;
  return absl::InvalidArgumentError("expected a number");
}

absl::Status ReadFields(std::string_view line, std::span<const Field> fields, size_t required,
                        std::initializer_list<Label> labels, RowBuilder& row) {
  for (size_t i = 0; i < fields.size() && (i < required || !line.empty()); ++i) {
    GAPLESS_ASSIGN_OR_RETURN(const double number, TakeField(line));
    const Field& field = fields[i];
    GAPLESS_RETURN_IF_ERROR(
        row.Add(field.metric, labels, number * field.multiplier / field.divisor));
  }
  return absl::OkStatus();
}

absl::Status ReadCpu(std::string_view cpu, std::string_view line, RowBuilder& row) {
  for (size_t i = 0; i < kCpuModes.size() && (i < kFirstGuestMode || !line.empty()); ++i) {
    GAPLESS_ASSIGN_OR_RETURN(const double ticks, TakeField(line));
    GAPLESS_RETURN_IF_ERROR(row.Add(i < kFirstGuestMode ? kCpu : kGuestCpu,
                                    {{"cpu", cpu}, {"mode", kCpuModes.at(i)}},
                                    ticks / kTicksPerSecond));
  }
  return absl::OkStatus();
}

absl::Status ReadStat(std::string_view line, RowBuilder& row) {
  const std::string_view key = TakeWord(line);
  if (key.starts_with("cpu") && key != "cpu") return ReadCpu(key.substr(3), line, row);
  for (const auto& [known_key, metric] : kStatLines) {
    if (key != known_key) continue;
    GAPLESS_ASSIGN_OR_RETURN(const double number, TakeField(line));
    return row.Add(metric, {}, number);
  }
  return absl::OkStatus();
}

absl::Status ReadMemory(std::string_view line, RowBuilder& row) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return absl::InvalidArgumentError("expected a colon");
  std::string name = absl::StrCat(
      "node_memory_", absl::StrReplaceAll(ToAbsl(line.substr(0, colon)), {{"(", "_"}, {")", ""}}));
  line.remove_prefix(colon + 1);
  GAPLESS_ASSIGN_OR_RETURN(double number, TakeField(line));
  if (line == "kB") {
    name += "_bytes";
    number *= 1024;
  } else if (!line.empty()) {
    return absl::InvalidArgumentError("expected kB or no unit");
  }
  return row.Add({name, kGauge, "A field of /proc/meminfo."}, {}, number);
}

absl::Status ReadLoad(std::string_view line, RowBuilder& row) {
  return ReadFields(line, kLoadFields, kLoadFields.size(), {}, row);
}

absl::Status ReadDisk(std::string_view line, RowBuilder& row) {
  // node_exporter leaves out partitions and virtual disks.
  static const LazyRE2 kExcluded{R"((z?ram|loop|fd|(h|s|v|xv)d[a-z]|nvme\d+n\d+p)\d+)"};
  TakeWord(line);  // The major and minor numbers.
  TakeWord(line);
  const std::string_view device = TakeWord(line);
  if (RE2::FullMatch({device.data(), device.size()}, *kExcluded)) return absl::OkStatus();
  return ReadFields(line, kDiskFields, kRequiredDiskFields, {{"device", device}}, row);
}

absl::Status ReadNetwork(std::string_view line, RowBuilder& row) {
  const size_t colon = line.rfind(':');
  if (colon == std::string_view::npos) {
    const bool is_heading = line.find('|') != std::string_view::npos;
    return is_heading ? absl::OkStatus() : absl::InvalidArgumentError("expected a colon");
  }
  std::string_view device = line.substr(0, colon);
  SkipBlanks(device);
  if (device == "lo") return absl::OkStatus();
  return ReadFields(line.substr(colon + 1), kNetworkFields, kNetworkFields.size(),
                    {{"device", device}}, row);
}

constexpr MetricSpec kDescriptors{"node_filefd_allocated", kGauge, "File descriptors in use."};
constexpr MetricSpec kMaxDescriptors{"node_filefd_maximum", kGauge,
                                     "The limit on file descriptors."};
constexpr MetricSpec kEntropy{"node_entropy_available_bits", kGauge, "Entropy in the pool."};
constexpr MetricSpec kEntropyPool{"node_entropy_pool_size_bits", kGauge, "Size of the pool."};
constexpr MetricSpec kConnections{"node_nf_conntrack_entries", kGauge, "Connections tracked."};
constexpr MetricSpec kMaxConnections{"node_nf_conntrack_entries_limit", kGauge,
                                     "The limit on tracked connections."};

// The metrics for the lines "some" and "full" of a file in /proc/pressure. Empty for none.
struct Pressure {
  std::string_view some;
  std::string_view full;
};
constexpr Pressure kCpuPressure{"node_pressure_cpu_waiting_seconds_total", ""};
constexpr Pressure kIoPressure{"node_pressure_io_waiting_seconds_total",
                               "node_pressure_io_stalled_seconds_total"};
constexpr Pressure kMemoryPressure{"node_pressure_memory_waiting_seconds_total",
                                   "node_pressure_memory_stalled_seconds_total"};
constexpr Pressure kIrqPressure{"", "node_pressure_irq_stalled_seconds_total"};

template <const MetricSpec& metric>
absl::Status ReadNumber(std::string_view line, RowBuilder& row) {
  GAPLESS_ASSIGN_OR_RETURN(const double number, TakeField(line));
  return row.Add(metric, {}, number);
}

absl::Status ReadDescriptors(std::string_view line, RowBuilder& row) {
  GAPLESS_RETURN_IF_ERROR(ReadNumber<kDescriptors>(TakeWord(line), row));
  TakeWord(line);  // Always 0.
  return ReadNumber<kMaxDescriptors>(line, row);
}

template <const Pressure& pressure>
absl::Status ReadPressure(std::string_view line, RowBuilder& row) {
  const bool is_some = TakeWord(line) == "some";
  const std::string_view name = is_some ? pressure.some : pressure.full;
  if (name.empty()) return absl::OkStatus();
  constexpr std::string_view kTotal = "total=";
  const size_t total = line.find(kTotal);
  if (total == std::string_view::npos) return absl::InvalidArgumentError("expected a total");
  line.remove_prefix(total + kTotal.size());
  GAPLESS_ASSIGN_OR_RETURN(const double micros, TakeField(line));
  return row.Add({name, kCounter,
                  is_some ? "Time in which some task waited." : "Time in which every task waited."},
                 {}, micros / 1e6);
}

absl::Status ReadVirtualMemory(std::string_view line, RowBuilder& row) {
  static const LazyRE2 kChosen{"(oom_kill|pgpg|pswp|pg.*fault).*"};
  const std::string_view key = TakeWord(line);
  if (!RE2::FullMatch({key.data(), key.size()}, *kChosen)) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const double number, TakeField(line));
  return row.Add({absl::StrCat("node_vmstat_", ToAbsl(key)), kUnknown, "A field of /proc/vmstat."},
                 {}, number);
}

// Removes a first word such as "Tcp:", and returns it without the colon.
absl::string_view TakeProtocol(std::string_view& line) {
  const std::string_view word = TakeWord(line);
  return ToAbsl(word.substr(0, word.find(':')));
}

absl::Status ReadProtocol(std::string_view lines, RowBuilder& row) {
  static const LazyRE2 kChosen{
      ".*_InErr(or)?s|Ip_Forwarding|IpExt_(In|Out)Octets|Icmp_(In|Out)Msgs|"
      "TcpExt_(Listen.*|Syncookies.*|TCP(SynRetrans|Timeouts|OFOQueue|RcvQDrop))|"
      "Tcp_((Active|Passive)Opens|(In|Out|Retrans)Segs|OutRsts|CurrEstab)|"
      "Udp_((In|Out)Datagrams|NoPorts|(Rcv|Snd)bufErrors)"};
  std::string_view names = lines.substr(0, lines.find('\n'));
  std::string_view values = lines.substr(std::min(names.size() + 1, lines.size()));
  const absl::string_view protocol = TakeProtocol(names);
  if (TakeProtocol(values) != protocol) return absl::InvalidArgumentError("expected values");
  while (!names.empty()) {
    const std::string field = absl::StrCat(protocol, "_", ToAbsl(TakeWord(names)));
    GAPLESS_ASSIGN_OR_RETURN(const double number, TakeField(values));
    if (!RE2::FullMatch(field, *kChosen)) continue;
    GAPLESS_RETURN_IF_ERROR(row.Add(
        {"node_netstat_" + field, kUnknown, "A figure of a network protocol."}, {}, number));
  }
  return absl::OkStatus();
}

absl::Status ReadSockets(std::string_view line, RowBuilder& row) {
  const absl::string_view protocol = TakeProtocol(line);
  while (!line.empty()) {
    const std::string_view field = TakeWord(line);
    const std::string name = absl::StrCat("node_sockstat_", protocol, "_", ToAbsl(field));
    GAPLESS_ASSIGN_OR_RETURN(const double number, TakeField(line));
    GAPLESS_RETURN_IF_ERROR(row.Add({name, kGauge, "A field of /proc/net/sockstat."}, {}, number));
    if (field != "mem") continue;
    GAPLESS_RETURN_IF_ERROR(
        row.Add({name + "_bytes", kGauge, "Memory of the sockets."}, {}, number * ::getpagesize()));
  }
  return absl::OkStatus();
}

using enum ProcFile::Kind;

constexpr std::array kFiles{
    ProcFile{"stat", ReadStat},
    ProcFile{"meminfo", ReadMemory},
    ProcFile{"loadavg", ReadLoad},
    ProcFile{"diskstats", ReadDisk},
    ProcFile{"net/dev", ReadNetwork},
    ProcFile{"vmstat", ReadVirtualMemory, kKernelWide},
    ProcFile{"pressure/cpu", ReadPressure<kCpuPressure>, kKernelWide},
    ProcFile{"pressure/io", ReadPressure<kIoPressure>, kKernelWide},
    ProcFile{"pressure/memory", ReadPressure<kMemoryPressure>, kKernelWide},
    ProcFile{"pressure/irq", ReadPressure<kIrqPressure>, kKernelWide},
    ProcFile{"sys/fs/file-nr", ReadDescriptors, kKernelWide},
    ProcFile{"sys/kernel/random/entropy_avail", ReadNumber<kEntropy>, kKernelWide},
    ProcFile{"sys/kernel/random/poolsize", ReadNumber<kEntropyPool>, kKernelWide},
    ProcFile{"net/snmp", ReadProtocol, kNetwork, /*has_headings=*/true},
    ProcFile{"net/netstat", ReadProtocol, kNetwork, /*has_headings=*/true},
    ProcFile{"net/sockstat", ReadSockets, kNetwork},
    ProcFile{"sys/net/netfilter/nf_conntrack_count", ReadNumber<kConnections>, kOfReader},
    ProcFile{"sys/net/netfilter/nf_conntrack_max", ReadNumber<kMaxConnections>, kOfReader},
};

}  // namespace

std::span<const ProcFile> ProcFiles() { return kFiles; }

}  // namespace gapless::child
