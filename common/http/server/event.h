#pragma once

#include <atomic>

#include "common/base/file_descriptor.h"

namespace gapless {

// A flag that poll() can wait for.
class Event {
 public:
  Event();

  void Set();
  void Clear();
  bool is_set() const { return set_; }
  int fd() const { return fd_.get(); }

 private:
  FileDescriptor fd_;
  std::atomic<bool> set_ = false;
};

}  // namespace gapless
