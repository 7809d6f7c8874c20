#include "common/ctl/session.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <thread>
#include <utility>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/ctl/interrupt.h"
#include "common/ctl/json.h"

namespace gapless::ctl {
namespace {

// The service could not read such a request at all, and so not say what is wrong with it.
absl::Status CheckUtf8(const google::protobuf::Message& request) {
  const auto& reflection = *request.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  for (const auto* field : fields) {
    if (field->type() != google::protobuf::FieldDescriptor::TYPE_STRING) continue;
    for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(request, field) : 1); ++i) {
      const std::string text = field->is_repeated()
                                   ? reflection.GetRepeatedString(request, field, i)
                                   : reflection.GetString(request, field);
      if (!IsValidUtf8(text)) return absl::InvalidArgumentError(Quoted(text) + " is not UTF-8");
    }
  }
  return absl::OkStatus();
}

}  // namespace

Session::Session(Settings settings, Terminal& terminal)
    : settings_(std::move(settings)), terminal_(terminal) {}

absl::Status Session::CallInto(const google::protobuf::Message& request,
                               google::protobuf::Message& response, Millis patience) {
  GAPLESS_RETURN_IF_ERROR(CheckUtf8(request));
  if (!admin_) {
    GAPLESS_ASSIGN_OR_RETURN(admin_, AdminClient::Open(connection()));
  }
  const Instant sent = MonotonicNow();
  return admin_->Call(request, response, [&] {
    if (patience == Millis(0) || MonotonicNow() - sent < patience) return KeepWaiting();
    return absl::UnavailableError(absl::StrCat(
        connection().server.ToString(), " gave no answer within ", FormatDuration(patience)));
  });
}

void Session::Report(const google::protobuf::Message& response, std::string_view sentence) const {
  is_json() ? PrintJson(response) : out().Line(sentence, 0);
}

void Session::PrintJson(const google::protobuf::Message& response) const {
  out().Verbatim(ToJson(response) + "\n");
}

absl::Status Session::KeepWaiting() const {
  if (IsInterrupted()) {
    return absl::CancelledError("cancelled; a change that the service had begun may still be made");
  }
  if (settings_.timeout != Millis(0) &&
      std::chrono::floor<Millis>(MonotonicNow() - began_) >= settings_.timeout) {
    return absl::DeadlineExceededError("not done within the --timeout of " +
                                       FormatDuration(settings_.timeout));
  }
  terminal_.ShowProgress();
  return absl::OkStatus();
}

absl::Status Session::Sleep(Millis length) const {
  for (const Instant end = MonotonicNow() + length; MonotonicNow() < end;) {
    GAPLESS_RETURN_IF_ERROR(KeepWaiting());
    std::this_thread::sleep_for(Millis(50));
  }
  return absl::OkStatus();
}

}  // namespace gapless::ctl
