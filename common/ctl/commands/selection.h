#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/ctl/command.h"
#include "common/ctl/commands/fields.h"

namespace gapless::ctl {

// The fields that most requests share: child, match, start and end.
struct Selection {
  // The operand CHILD, and all three flags.
  void Declare(Syntax& syntax, Syntax::Need need);
  void DeclareMatch(Syntax& syntax);
  void DeclareDates(Syntax& syntax);

  // Also tells the user how the dates were understood.
  template <typename Request>
  absl::StatusOr<Request> ToRequest(Session& session) {
    GAPLESS_RETURN_IF_ERROR(ReadDates(session));
    Request request;
    request.set_child(child);
    if constexpr (requires { request.match(); }) {
      request.mutable_match()->Add(match.begin(), match.end());
    }
    if constexpr (requires { request.start(); }) {
      if (first_) *request.mutable_start() = ToTimestamp(*first_);
      if (last_) *request.mutable_end() = ToTimestamp(*last_);
    }
    return request;
  }

  std::string child;
  std::vector<std::string> match;

 private:
  // Only once, so that a dry run and the call after it mean the same by "2h ago".
  absl::Status ReadDates(Session& session);

  std::string start_;
  std::string end_;
  std::string during_;
  std::optional<Time> first_;
  std::optional<Time> last_;
};

}  // namespace gapless::ctl
