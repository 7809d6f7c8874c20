#include "common/http/server/event.h"

#include <sys/eventfd.h>

#include "common/base/status.h"

namespace gapless {

Event::Event() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) { GAPLESS_CHECK(fd_.valid()); }

void Event::Set() {
  set_ = true;
  eventfd_write(fd(), 1);
}

void Event::Clear() {
  set_ = false;
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
}

}  // namespace gapless
