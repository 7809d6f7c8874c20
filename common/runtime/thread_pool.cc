#include "common/runtime/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <latch>
#include <memory>

namespace gapless::runtime {
namespace {

// A helper that wakes after the end finds nothing left, and so never calls `work`.
class Job {
 public:
  Job(size_t count, absl::FunctionRef<void(size_t)> work)
      : count_(count), work_(work), done_(static_cast<ptrdiff_t>(count)) {}

  void Help() {
    for (size_t i = next_++; i < count_; i = next_++) {
      work_(i);
      done_.count_down();
    }
  }
  void Wait() const { done_.wait(); }

 private:
  const size_t count_;
  const absl::FunctionRef<void(size_t)> work_;
  std::atomic<size_t> next_ = 0;
  std::latch done_;
};

}  // namespace

ParallelFor NewThreadPool(size_t helpers) {
  if (helpers == 0) return SerialFor;
  return [helpers, pool = std::make_shared<boost::asio::thread_pool>(helpers)](
             size_t count, absl::FunctionRef<void(size_t)> work) {
    if (count < 2) return SerialFor(count, work);
    const auto job = std::make_shared<Job>(count, work);
    for (size_t i = 0; i < std::min(helpers, count - 1); ++i) {
      boost::asio::post(*pool, [job] { job->Help(); });
    }
    job->Help();
    job->Wait();
  };
}

}  // namespace gapless::runtime
