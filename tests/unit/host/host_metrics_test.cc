#include "child-svc/host/host_metrics.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <utility>

#include "tests/unit/child/fake_sink.h"
#include "tests/unit/host/fake_proc.h"

namespace gapless::child {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class HostMetricsTest : public ::testing::Test {
 protected:
  // The next row, by series, without the job and the instance that each must have. What comes from
  // the real kernel is left out.
  std::map<std::string, uint64_t> Read() { return Read(metrics_); }
  std::map<std::string, uint64_t> Read(HostMetrics& metrics) {
    time_ += Millis(1000);
    const HostMetrics::Row row = metrics.Read(time_);
    EXPECT_EQ(sink_.Write(row.batch, "host").value().stored, row.batch.samples.size());
    faults_.clear();
    for (const absl::Status& fault : row.faults) faults_.push_back(MessageOf(fault));
    std::map<std::string, uint64_t> bits;
    for (const auto& [series, point] : row.batch.samples) {
      const SeriesName& name = row.batch.series.at(series);
      EXPECT_EQ(name.chart.Get("job"), "node");
      EXPECT_EQ(name.chart.Get("instance"), "shop");
      EXPECT_EQ(point.time, time_);
      std::string key(name.chart.Get(kNameLabel));
      if (key == "node_uname_info") nodename_ = name.dimension.Get("nodename");
      if (key == "node_uname_info" || key.starts_with("node_time")) continue;
      for (const Label label : name.dimension) {
        absl::StrAppend(&key, " ", ToAbsl(label.name), "=", ToAbsl(label.value));
      }
      bits[key] = point.bits;
    }
    return bits;
  }

  FakeProc proc_;
  HostMetrics metrics_{{.proc = proc_.path(), .own_proc = proc_.path()}, "shop"};
  FakeSink sink_;
  Time time_;
  std::vector<std::string> faults_;
  std::string nodename_;
};

TEST_F(HostMetricsTest, UsesNodeExportersNamesUnitsAndExclusions) {
  const auto row = Read();
  EXPECT_THAT(faults_, IsEmpty());
  for (const auto& [series, value] : std::map<std::string, double>{
           {"node_cpu_seconds_total cpu=0 mode=user", 1.01},
           {"node_cpu_seconds_total cpu=0 mode=steal", 1.08},
           {"node_cpu_guest_seconds_total cpu=0 mode=nice", 1.10},
           {"up", 1},
           {"node_intr_total", 11},
           {"node_forks_total", 14},
           {"node_memory_Active_anon_bytes", 2048},
           {"node_memory_HugePages_Total", 3},
           {"node_load15", 0.12},
           {"node_disk_written_bytes_total device=sda", 7 * 512},
           {"node_disk_io_time_seconds_total device=sda", 0.010},
           {"node_disk_flush_requests_time_seconds_total device=nvme0n1", 0.017},
           {"node_network_receive_bytes_total device=eth0", 1},
           {"node_network_transmit_carrier_total device=eth0", 15},
       }) {
    ASSERT_TRUE(row.contains(series)) << series;
    EXPECT_EQ(FromBits(row.at(series)), value) << series;
  }
  EXPECT_EQ(row.size(), 16 + 2 + 3 + (11 + 17) + 16 + 1);
  EXPECT_EQ(sink_.metadata["node_forks_total"].type, MetricType::kCounter);
  EXPECT_EQ(sink_.metadata["node_disk_io_now"].type, MetricType::kGauge);
  EXPECT_EQ(Read(), row);
}

TEST_F(HostMetricsTest, ReadsTheFilesThatNotEveryKernelHas) {
  const auto before = Read();
  proc_.Write("pressure/cpu", "some avg10=0.10 total=1500000\nfull avg10=0.00 total=0\n");
  proc_.Write("pressure/io", "some avg10=0.10 total=2000000\nfull avg10=0.00 total=3\n");
  proc_.Write("sys/fs/file-nr", "805\t0\t9223372036854775807\n");
  proc_.Write("vmstat", "nr_dirty 1\npgmajfault 2\n");
  proc_.Write("net/snmp", "Ip: Forwarding DefaultTTL\nIp: 2 64\nTcp: MaxConn InErrs\nTcp: -1 5\n");
  proc_.Write("net/sockstat", "TCP: tw 4 mem 2\n");
  proc_.Write("sys/net/netfilter/nf_conntrack_count", "9\n");
  std::map<std::string, double> added;
  for (const auto& [series, bits] : Read()) {
    if (!before.contains(series)) added[series] = FromBits(bits);
  }
  EXPECT_THAT(faults_, IsEmpty());
  EXPECT_EQ(added, (std::map<std::string, double>{
                       {"node_pressure_cpu_waiting_seconds_total", 1.5},
                       {"node_pressure_io_waiting_seconds_total", 2},
                       {"node_pressure_io_stalled_seconds_total", 3e-6},
                       {"node_filefd_allocated", 805},
                       {"node_filefd_maximum", 0x1p63},
                       {"node_vmstat_pgmajfault", 2},
                       {"node_netstat_Ip_Forwarding", 2},
                       {"node_netstat_Tcp_InErrs", 5},
                       {"node_sockstat_TCP_tw", 4},
                       {"node_sockstat_TCP_mem", 2},
                       {"node_sockstat_TCP_mem_bytes", 2 * getpagesize()},
                       {"node_nf_conntrack_entries", 9},
                   }));
}

TEST_F(HostMetricsTest, InAContainerTakesNothingOfItsOwnForTheMachines) {
  const FakeProc own;
  own.Write("vmstat", "pgfault 1\n");
  for (const FakeProc* proc : {&own, &std::as_const(proc_)}) {
    proc->Write("net/sockstat", "TCP: tw 1\n");
    proc->Write("sys/net/netfilter/nf_conntrack_count", "1\n");
  }
  proc_.Write("1/net/sockstat", "TCP: tw 2\n");
  HostMetrics contained({.proc = proc_.path(),
                         .own_proc = own.path(),
                         .init = proc_.path() + "/1",
                         .is_contained = true,
                         .has_host_name = false},
                        "shop");
  const auto row = Read(contained);
  EXPECT_THAT(faults_, IsEmpty());
  EXPECT_EQ(row.at("node_vmstat_pgfault"), ToBits(1));
  EXPECT_EQ(row.at("node_sockstat_TCP_tw"), ToBits(2));
  EXPECT_FALSE(row.contains("node_nf_conntrack_entries"));
  EXPECT_EQ(nodename_, "shop");
}

TEST_F(HostMetricsTest, EndsASeriesWithOneStaleMarkerAndLetsItReturn) {
  auto expected = Read();
  proc_.Remove("loadavg");
  const std::array names{"node_load1", "node_load5", "node_load15"};
  for (const char* name : names) expected[name] = kStaleMarkerBits;
  EXPECT_EQ(Read(), expected);
  EXPECT_THAT(faults_, ElementsAre(EndsWith("loadavg: No such file or directory")));

  for (const char* name : names) expected.erase(name);
  EXPECT_EQ(Read(), expected);

  proc_.Write("loadavg", "2 2 2\n");
  for (const char* name : names) expected[name] = ToBits(2);
  EXPECT_EQ(Read(), expected);
}

TEST_F(HostMetricsTest, KeepsWhatSurroundsAnOddLine) {
  proc_.Write("meminfo", "A: 1 kB\nB: many kB\nC\nD: 1 MB\n\xff: 1\nE: 2\nE: 3\n");
  proc_.Write("diskstats", std::string(kMaxProcFileBytes + 1, ' '));
  const auto row = Read();
  EXPECT_THAT(faults_, ElementsAre(EndsWith("meminfo, line 2: expected a number"),
                                   HasSubstr("diskstats is larger than 4MiB")));
  EXPECT_EQ(row.size(), 16 + 2 + 3 + 16 + 1);
  EXPECT_EQ(row.at("node_memory_E"), ToBits(2));
}

TEST_F(HostMetricsTest, HoldsCpuTimeThroughASmallFallButNotAReset) {
  const std::string iowait = "node_cpu_seconds_total cpu=0 mode=iowait";
  Read();
  proc_.Write("stat", "cpu0 1 1 1 1 500 1 1 1\n");
  EXPECT_EQ(FromBits(Read().at(iowait)), 5.05);
  proc_.Write("stat", "cpu0 1 1 1 1 1 1 1 1\n");
  EXPECT_EQ(FromBits(Read().at(iowait)), 0.01);
}

}  // namespace
}  // namespace gapless::child
