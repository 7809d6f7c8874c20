#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "common/base/mutex.h"
#include "common/kubernetes/api_client.h"

namespace gapless::kubernetes {

// For each watcher. Past one of them, it keeps its last answer and has a fault.
inline constexpr size_t kMaxObjects = 100'000;
inline constexpr uint64_t kMaxObjectBytes = 256 * kMiB;

// Keeps a copy of the selected objects. A thread of its own lists them, and then watches for
// changes. Safe from any thread.
class Watcher {
 public:
  struct Answer {
    // Absent until a list has succeeded. After a failure, they stay as they were.
    std::optional<Objects> objects;
    std::string fault;
  };

  // Called from the watcher's thread after each change of its answer, and never after the
  // destructor.
  using Listener = std::function<void(const Watcher&)>;

  Watcher(const http::HttpEndpoint& server, const Selection& selection,
          Listener listener = nullptr);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  // Waits for no server.
  ~Watcher();

  Answer Read() const;
  // Rises with each change of the answer. It is 0 until the first list has succeeded or failed.
  uint64_t changes() const { return changes_; }

 private:
  void Run();
  absl::Status List();
  absl::Status Apply(WatchEvent event);
  void SetFault(const absl::Status& status);
  void NoteChange();

  const std::string subject_;  // For faults.
  const Listener listener_;
  ApiClient client_;
  // These two are the thread's own.
  std::string version_;  // From which to watch. Empty when a list is due.
  uint64_t bytes_ = 0;

  mutable Mutex mutex_;
  Objects objects_ ABSL_GUARDED_BY(mutex_);
  bool has_listed_ ABSL_GUARDED_BY(mutex_) = false;
  std::string fault_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> changes_ = 0;
  std::thread thread_{[this] { Run(); }};
};

}  // namespace gapless::kubernetes
