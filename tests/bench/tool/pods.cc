#include "tests/bench/tool/pods.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"

namespace gapless {
namespace {

constexpr size_t kNodes = 10;
constexpr size_t kDeployments = 40;
constexpr Millis kChurnInterval = std::chrono::minutes(10);
constexpr size_t kChurnPercent = 5;

constexpr const char* kContainerMetrics =
    "cpu_usage_seconds_total cpu_user_seconds_total cpu_system_seconds_total cpu_cfs_periods_total "
    "cpu_cfs_throttled_periods_total memory_usage_bytes memory_working_set_bytes memory_rss "
    "memory_cache memory_mapped_file memory_failcnt fs_reads_bytes_total fs_writes_bytes_total "
    "file_descriptors sockets threads processes oom_events_total start_time_seconds last_seen";
constexpr const char* kStateMetrics =
    "info created start_time status_ready status_scheduled status_phase container_info "
    "container_status_running container_status_restarts_total container_resource_requests";
constexpr const char* kServerMetrics =
    "go_goroutines go_threads go_gc_duration_seconds_sum go_gc_duration_seconds_count "
    "go_memstats_alloc_bytes go_memstats_alloc_bytes_total go_memstats_frees_total "
    "go_memstats_mallocs_total go_memstats_heap_idle_bytes go_memstats_heap_inuse_bytes "
    "go_memstats_heap_objects go_memstats_next_gc_bytes go_memstats_stack_inuse_bytes "
    "go_memstats_sys_bytes process_cpu_seconds_total process_open_fds process_max_fds "
    "process_resident_memory_bytes process_start_time_seconds up";
constexpr const char* kBuckets = "0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10 +Inf";

std::vector<std::string> Words(const char* text) { return absl::StrSplit(text, ' '); }

std::string Hex(size_t digits, std::mt19937_64& random) {
  std::string text;
  while (text.size() < digits) absl::StrAppendFormat(&text, "%016x", random());
  return text.substr(0, digits);
}

}  // namespace

std::vector<std::string> PodSeries(size_t pod) {
  std::mt19937_64 random(pod);
  const size_t deployment = pod % kDeployments;
  const std::string service = absl::StrCat("service-", deployment);
  const std::string node = absl::StrCat("node-", random() % kNodes);
  const std::string uid = absl::StrCat(Hex(8, random), "-", Hex(4, random), "-", Hex(4, random));
  const std::string full_uid = absl::StrCat(uid, "-", Hex(4, random), "-", Hex(12, random));
  const std::string who = absl::StrFormat(R"(namespace="team-%d",pod="%s-%s-%05x")", deployment % 8,
                                          service, Hex(10, random), pod);
  std::vector<std::string> names;
  const auto add = [&](const std::string& metric, const std::string& labels) {
    names.push_back(absl::StrCat(metric, "{", labels, ",", who, "}"));
  };

  for (const std::string& container : {service, std::string("proxy")}) {
    const std::string id = Hex(64, random);
    const std::string labels = absl::StrFormat(
        R"(container="%s",id="/kubepods/burstable/pod%s/%s",image="images.example/%s:v1.%d.0",)"
        R"(instance="%s:10250",job="kubelet",name="%s",node="%s")",
        container, full_uid, id, container, deployment, node, id, node);
    for (const std::string& metric : Words(kContainerMetrics)) add("container_" + metric, labels);
  }
  const std::string state = absl::StrFormat(
      R"(instance="10.0.0.9:8080",job="kube-state-metrics",node="%s",uid="%s")", node, full_uid);
  for (const std::string& metric : Words(kStateMetrics)) add("kube_pod_" + metric, state);

  const std::string target = absl::StrFormat(R"(instance="10.%d.%d.%d:8080",job="%s")",
                                             1 + pod / 65536, pod / 256 % 256, pod % 256, service);
  for (const std::string& metric : Words(kServerMetrics)) add(metric, target);
  for (const char* handler : {"/api/v1/items", "/healthz"}) {
    const std::string route = absl::StrCat(target, R"(,handler=")", handler, "\"");
    for (const std::string& bound : Words(kBuckets)) {
      add("http_request_duration_seconds_bucket", absl::StrCat(route, R"(,le=")", bound, "\""));
    }
    add("http_request_duration_seconds_sum", route);
    add("http_request_duration_seconds_count", route);
    add("http_requests_total", route + R"(,code="200")");
  }
  GAPLESS_CHECK(names.size() == kSeriesPerPod);
  return names;
}

Trace WithChurn(const Trace& steady) {
  GAPLESS_CHECK(steady.series.size() % kSeriesPerPod == 0);
  const size_t places = steady.series.size() / kSeriesPerPod;
  const size_t rows = steady.times.size();
  std::vector<size_t> born(places);
  Trace trace{steady.times};
  const auto end_pod = [&](size_t place, size_t row) {
    size_t series = place * kSeriesPerPod;
    for (std::string& name : PodSeries(trace.series.size() / kSeriesPerPod)) {
      const auto life = std::span(steady.series[series++].values).first(row).subspan(born[place]);
      trace.series.push_back({std::move(name), {}, {life.begin(), life.end()}, born[place]});
    }
    born[place] = row;
  };

  std::mt19937_64 random(places);
  std::vector<size_t> order(places);
  std::iota(order.begin(), order.end(), 0);
  for (size_t row = 1; row < rows; ++row) {
    if ((steady.times[row] - steady.times[0]) % kChurnInterval != Millis(0)) continue;
    std::ranges::shuffle(order, random);
    for (size_t i = 0; i < places * kChurnPercent / 100; ++i) end_pod(order[i], row);
  }
  for (size_t place = 0; place < places; ++place) end_pod(place, rows);
  return trace;
}

Trace BriefPods(size_t first, size_t count, Time end) {
  Trace trace{{end - std::chrono::minutes(1), end}};
  for (size_t pod = first; pod < first + count; ++pod) {
    const uint64_t bits = ToBits(static_cast<double>(pod));
    for (std::string& name : PodSeries(pod)) {
      trace.series.push_back({std::move(name), {}, {bits, bits}});
    }
  }
  return trace;
}

}  // namespace gapless
