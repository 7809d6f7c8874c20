#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// What is known of one job's targets.
struct DiscoveredJob {
  std::shared_ptr<const ScrapeJob> job;
  std::vector<std::shared_ptr<const TargetGroup>> groups;
  // False until each of the job's sources has answered or failed once. Until then, keep the targets
  // that the job has, and only add to them.
  bool is_complete = true;
  // Why the last refresh of a source failed. What it found before is still in `groups`.
  std::vector<std::string> errors;
};

// Finds the targets of all jobs, and keeps looking.
class Discovery {
 public:
  // Gets every job, in the order of SetJobs, after each SetJobs and whenever something has changed.
  // A job that is absent has been removed. Calls come one at a time, from a thread of Discovery's.
  using Listener = std::function<void(const std::vector<DiscoveredJob>&)>;

  struct Options {
    // As "HOST:PORT,HOST:PORT", in place of those in /etc/resolv.conf.
    std::string dns_servers;
  };

  explicit Discovery(Listener listener, Options options = {});
  // Ends the refreshes under way, and waits for a call of the listener.
  ~Discovery();

  // Returns at once. A source whose settings have not changed keeps what it has found.
  void SetJobs(std::vector<ScrapeJob> jobs);

 private:
  class State;

  const std::unique_ptr<State> state_;
};

}  // namespace gapless::child
