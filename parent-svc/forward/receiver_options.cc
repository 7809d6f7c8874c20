#include "parent-svc/forward/receiver_options.h"

#include "common/base/text.h"

namespace gapless::forward {

absl::Status LabelLimits::Check(std::span<const Label> labels) const {
  const auto is_past = [](size_t size, size_t limit) { return limit != 0 && size > limit; };
  if (is_past(labels.size(), max_labels)) {
    return absl::OutOfRangeError(
        absl::StrCat(labels.size(), " labels, and max_labels is ", max_labels));
  }
  for (const auto& [name, value] : labels) {
    if (is_past(name.size(), max_name_bytes)) {
      return absl::OutOfRangeError(absl::StrCat("a label's name has ", name.size(),
                                                " bytes, and max_label_name_bytes is ",
                                                max_name_bytes));
    }
    if (is_past(value.size(), max_value_bytes)) {
      return absl::OutOfRangeError(
          absl::StrCat("the value of ", Quoted(name), " has ", value.size(),
                       " bytes, and max_label_value_bytes is ", max_value_bytes));
    }
  }
  return absl::OkStatus();
}

flags::FlagType<ReceiverOptions> ReceiverFlag() {
  return {"URL", [](std::string_view text) -> absl::StatusOr<ReceiverOptions> {
            GAPLESS_ASSIGN_OR_RETURN(http::HttpEndpoint endpoint,
                                     http::HttpEndpointFlag().parse(text));
            return ReceiverOptions{.endpoint = std::move(endpoint)};
          }};
}

void AddReceiverKeys(flags::FlagSet& keys, ReceiverOptions& options) {
  http::AddHttpEndpointKeys(keys, options.endpoint);
  keys.Add("max_labels", "The labels of a series, with its name and child", "",
           flags::IntegerFlag(), &options.limits.max_labels);
  keys.Add("max_label_name_bytes", "The length of a label's name", "", flags::IntegerFlag(),
           &options.limits.max_name_bytes);
  keys.Add("max_label_value_bytes", "The length of a label's value", "", flags::IntegerFlag(),
           &options.limits.max_value_bytes);
  keys.Add("identity", "Siblings that give the same have the same receiver, whatever its URL", "",
           flags::TextFlag("NAME"), &options.identity);
  keys.AddSwitch("send_all", "Whether to send everything, even what a sibling sends",
                 &options.sends_all);
  keys.Add("protocol", "The version of remote write", "",
           flags::ChoiceFlag<Protocol>({{"1.0", Protocol::k1}, {"2.0", Protocol::k2}}),
           &options.protocol);
  keys.AddSwitch("omit_exemplars", "Whether to send no exemplars", &options.omits_exemplars);
}

}  // namespace gapless::forward
