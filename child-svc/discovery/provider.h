#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "child-svc/scrape_config/config.h"
#include "common/base/time.h"

namespace gapless::child {

using SharedGroups = std::vector<std::shared_ptr<const TargetGroup>>;

// Gives each group a label that says where it was found.
SharedGroups ShareGroups(std::vector<TargetGroup> groups, std::string_view label,
                         std::string_view origin);

struct Finding {
  SharedGroups groups;
  std::vector<std::string> errors;
  bool is_pending = false;  // A server has yet to answer or fail, so there may be more.

  void Add(const Finding& more);
  // By the groups' contents.
  bool operator==(const Finding& other) const;
};

// One way to find targets. Discovery calls it from any of its threads, but from one at a time.
class Provider {
 public:
  virtual ~Provider() = default;

  // Returns all that it knows. Where it fails, that is what it found before, and an error.
  virtual Finding Refresh() = 0;
  // From the start of one refresh to the start of the next.
  virtual Millis interval() const = 0;
  // Whether a refresh waits for another machine.
  virtual bool is_remote() const = 0;
  // From any thread, also during a refresh, which then ends soon. No later result is used.
  virtual void Cancel() {}
};

}  // namespace gapless::child
