#include "child-svc/host/system_calls.h"

#include <sys/timex.h>
#include <sys/utsname.h>

#include <cerrno>
#include <cstdint>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace gapless::child {

absl::Status AddUname(const Machine& machine, std::string_view child, RowBuilder& row) {
  utsname names{};
  if (::uname(&names) != 0) return absl::ErrnoToStatus(errno, "uname");
  return row.Add(
      {"node_uname_info", MetricType::kGauge, "The machine's name and kernel. Always 1."},
      {{"domainname", machine.has_host_name ? names.domainname : ""},
       {"machine", names.machine},
       {"nodename", machine.has_host_name ? names.nodename : child},
       {"release", names.release},
       {"sysname", names.sysname},
       {"version", names.version}},
      1);
}

absl::Status AddClock(RowBuilder& row) {
  absl::Status fault;
  const auto add = [&](std::string_view name, std::string_view help, int64_t value, double unit) {
    fault.Update(row.Add({name, MetricType::kGauge, help}, {}, static_cast<double>(value) / unit));
  };
  add("node_time_seconds", "Unix time.", ToUnixMillis(WallNow()), 1e3);
  timex clock{};  // Without a mode, the call changes nothing.
  const int state = ::adjtimex(&clock);
  if (state < 0) return fault;
  add("node_timex_sync_status", "Whether the clock is synchronised.", state != TIME_ERROR ? 1 : 0,
      1);
  add("node_timex_offset_seconds", "How far the clock is from its reference.", clock.offset,
      (clock.status & STA_NANO) != 0 ? 1e9 : 1e6);
  add("node_timex_maxerror_seconds", "The most that the clock is wrong by.", clock.maxerror, 1e6);
  add("node_timex_estimated_error_seconds", "How much the clock is likely wrong by.",
      clock.esterror, 1e6);
  return fault;
}

}  // namespace gapless::child
