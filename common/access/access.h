#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/access/denials.h"
#include "common/access/options.h"
#include "common/access/policy.h"
#include "common/access/watched_files.h"
#include "common/base/mutex.h"

namespace gapless::access {

// Holds a service's Policy, and replaces it when the certificate or token files change. Safe from
// any thread.
class Access {
 public:
  static constexpr Millis kReloadInterval{500};

  // `own_child` is the service's name if it is a child, and otherwise empty.
  static absl::StatusOr<std::unique_ptr<Access>> Open(AccessOptions options, std::string own_child);

  // Call this every kReloadInterval. A file may be half written, so a change takes effect only once
  // two calls in a row have seen it.
  void Reload();
  // Loads the files at once. This is for SIGHUP, by which the operator says that they are complete.
  void ReloadNow();
  bool has_files() const;

  // From now on a site's key has the rights that `keys` gives it, and no others.
  void UseSiteKeys(std::shared_ptr<SiteKeys> keys);
  // Has each Permit authorized again. Call it after a site's key has been revoked.
  void ReviewPermits() { ++generation_; }

  const std::string& own_child() const { return own_child_; }
  const AccessOptions& options() const { return options_; }
  std::shared_ptr<const Policy> policy() const;
  // Rises whenever a permit may have ended.
  uint64_t generation() const { return generation_; }
  // A status for each file, by the name of its flag. An error says that some of the file could not
  // be loaded, or that its certificate is not valid at present.
  std::map<std::string, absl::Status> faults() const;
  Denials& denials() { return denials_; }
  const Denials& denials() const { return denials_; }

  // Calls Policy::Authorize with the present policy and time.
  absl::StatusOr<std::string> Authorize(const Proof& proof, Right right) const;
  // Whether a credential that is confined to `only_child` may make a call about `child`. An empty
  // `child` stands for the whole service.
  absl::Status CheckScope(const std::string& only_child, const std::string& child) const;

 private:
  Access(AccessOptions options, std::string own_child);

  void ReloadBy(void (WatchedFiles::*load)());
  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reload_mutex_);
  void NoteFaults() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reload_mutex_);

  const AccessOptions options_;
  const std::string own_child_;
  Denials denials_;
  std::atomic<uint64_t> generation_ = 0;

  // Held while files are read, which is slow. Requests take only `mutex_`, so no reload delays
  // them.
  mutable Mutex reload_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::vector<WatchedFiles> files_ ABSL_GUARDED_BY(reload_mutex_);
  Policy next_ ABSL_GUARDED_BY(reload_mutex_);  // `files_` load into it, and Publish copies it.

  mutable Mutex mutex_;
  std::shared_ptr<const Policy> policy_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::Status> faults_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::access
