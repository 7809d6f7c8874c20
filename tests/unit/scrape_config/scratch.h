#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// A directory for one test. Its name has signs that mean something in a pattern.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(root_); }
  ~Scratch() { std::filesystem::remove_all(root_); }

  std::string Path(const std::string& name) const { return root_ / name; }

  std::string Write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / "unfinished") << text;
    std::filesystem::rename(root_ / "unfinished", root_ / name);
    return Path(name);
  }

 private:
  const std::filesystem::path root_ = absl::StrCat(testing::TempDir(), "scrape[", ::getpid(), "]");
};

// The job "j" with these further keys, in flow style.
inline ScrapeJob JobWith(const std::string& keys, const std::string& path = "p.yml") {
  const absl::StatusOr<LoadedScrapeConfig> loaded =
      ParseScrapeConfig("scrape_configs: [{job_name: j, " + keys + "}]", path);
  EXPECT_EQ(loaded.status(), absl::OkStatus());
  return loaded.ok() ? loaded->config.jobs.front() : ScrapeJob();
}

}  // namespace gapless::child
