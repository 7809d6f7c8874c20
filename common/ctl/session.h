#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/ctl/connection/admin_client.h"
#include "common/ctl/settings.h"
#include "common/ctl/terminal.h"

namespace gapless::ctl {

// All that a command has of the world: the service, the terminal and the settings.
class Session {
 public:
  Session(Settings settings, Terminal& terminal);

  // The server's address, and the files and the name for TLS.
  const ConnectionOptions& connection() const { return settings_.connection; }
  absl::TimeZone zone() const { return settings_.zone; }
  bool is_json() const { return settings_.is_json; }
  Terminal& terminal() const { return terminal_; }
  Printer out() const { return terminal_.out(); }
  Printer err() const { return terminal_.err(); }

  // Calls the method of Admin that takes this request. It waits as long as KeepWaiting allows, and
  // at most for `patience` unless that is 0.
  template <typename Response>
  absl::StatusOr<Response> Call(const google::protobuf::Message& request,
                                Millis patience = Millis(0)) {
    Response response;
    GAPLESS_RETURN_IF_ERROR(CallInto(request, response, patience));
    return response;
  }

  // Follows a list's pages to its end, or until `take` returns false.
  template <typename Response, typename Request>
  absl::Status ForEachPage(Request request, absl::FunctionRef<bool(const Response&)> take,
                           Millis patience = Millis(0)) {
    while (true) {
      GAPLESS_ASSIGN_OR_RETURN(const Response page, Call<Response>(request, patience));
      if (!take(page) || page.next_page_token().empty()) return absl::OkStatus();
      GAPLESS_RETURN_IF_ERROR(terminal_.Flush());
      request.set_page_token(page.next_page_token());
    }
  }

  // Prints the response under --json, and otherwise the sentence.
  void Report(const google::protobuf::Message& response, std::string_view sentence) const;
  void PrintJson(const google::protobuf::Message& response) const;

  // For whatever waits: shows the progress, and fails after Ctrl-C or --timeout.
  absl::Status KeepWaiting() const;
  absl::Status Sleep(Millis length) const;

 private:
  absl::Status CallInto(const google::protobuf::Message& request,
                        google::protobuf::Message& response, Millis patience);

  const Settings settings_;
  Terminal& terminal_;
  const Instant began_ = MonotonicNow();
  std::optional<AdminClient> admin_;
};

}  // namespace gapless::ctl
