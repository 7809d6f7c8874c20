#pragma once

#include <string>
#include <string_view>

#include "common/store/store.h"

// A receipt is a parent's feedback, carried back to the child.
namespace gapless::replication {

std::string WriteReceipt(const store::ChildStore& copy);

// Notes what the parent has, so that the next bundle leaves that out. Returns the parent's name.
absl::StatusOr<std::string> TakeReceipt(store::Store& store, std::string_view file);

}  // namespace gapless::replication
