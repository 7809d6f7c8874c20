#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "common/tables/tables.h"

// A catch-up or a scan looks up many neighbouring keys in rising order. A step of a cursor costs a
// tenth of a lookup, so such a run is served by stepping.
namespace gapless::tables {

// Tells whether the lookups of one kind of key have become a run.
class RunDetector {
 public:
  bool Continues(std::string_view key);

 private:
  std::string last_;
  size_t length_ = 0;
};

// Gives what `base` would. It looks further ahead than it is asked to, so it may meet an error that
// `base` would not.
std::unique_ptr<Tables::Cursor> NewSteppingCursor(std::unique_ptr<Tables::Cursor> base);

}  // namespace gapless::tables
