#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/temporary_directory.h"

namespace gapless::child {

// A temporary directory that looks like a small machine's /proc.
class FakeProc {
 public:
  FakeProc() {
    Write("stat",
          "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 101 102 103 104 505 106 107 108 109 110\nintr 11 1 2\n"
          "ctxt 12\nbtime 13\nprocesses 14\nprocs_running 15\nprocs_blocked 16\nsoftirq 1 2\n");
    Write("meminfo", "Active(anon):     2 kB\nHugePages_Total:   3\n");
    Write("loadavg", "0.63 0.24 0.12 1/131 6172\n");
    Write("diskstats",
          " 252 0 zram0 1 2 3 4 5 6 7 8 9 10 11\n"
          "   7 0 loop0 1 2 3 4 5 6 7 8 9 10 11\n   8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n"
          "   8 1 sda1 1 2 3 4 5 6 7 8 9 10 11\n 259 1 nvme0n1p1 1 2 3 4 5 6 7 8 9 10 11\n"
          " 259 0 nvme0n1 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18\n");
    Write("net/dev",
          "Inter-| Receive | Transmit\n face |bytes packets|bytes packets\n"
          "    lo: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n"
          "  eth0:1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
  }

  const std::string& path() const { return directory_.path(); }
  void Write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(path() + "/" + file).parent_path());
    std::ofstream(path() + "/" + file) << text;
  }
  void Remove(const std::string& file) const { std::filesystem::remove(path() + "/" + file); }

 private:
  TemporaryDirectory directory_;
};

}  // namespace gapless::child
