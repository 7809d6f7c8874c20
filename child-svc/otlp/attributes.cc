#include "child-svc/otlp/attributes.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "child-svc/input/proto_fields.h"
#include "child-svc/otlp/names.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/sample.h"

namespace gapless::child::otlp {
namespace {

absl::Status TooManyBytes() {
  return absl::InvalidArgumentError(
      absl::StrCat("the attributes are past the limit of ", kMaxLabelBytes, " bytes"));
}

std::string NumberText(double number, std::chars_format format) {
  std::array<char, 400> text;  // The least double has 324 decimal places.
  return {text.data(), std::to_chars(text.begin(), text.end(), number, format).ptr};
}

// As JavaScript and Go write a number in JSON.
std::string DoubleText(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  const double size = std::abs(number);
  if (size == 0 || (size >= 1e-6 && size < 1e21)) return DecimalText(number);
  return absl::StrReplaceAll(NumberText(number, std::chars_format::scientific), {{"e-0", "e-"}});
}

std::string JsonString(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  std::string json = "\"";
  for (const char c : text) {
    if (const size_t place = kEscaped.find(c); place != std::string_view::npos) {
      json.append(1, '\\') += kLetters[place];
    } else if (static_cast<unsigned char>(c) < ' ') {
      absl::StrAppend(&json, "\\u", absl::Hex(c, absl::kZeroPad4));
    } else {
      json += c;
    }
  }
  return json += '"';
}

absl::StatusOr<std::string> AnyValueText(std::string_view any_value, int depth);

absl::StatusOr<std::string> ListText(std::string_view list, bool is_map, int depth) {
  if (depth > kMaxValueDepth) {
    return absl::InvalidArgumentError(
        absl::StrCat("an attribute is nested deeper than the limit of ", kMaxValueDepth));
  }
  std::vector<std::string> items;
  size_t bytes = 0;
  for (ProtoFields item(list); item.Next(Bytes(1));) {
    GAPLESS_ASSIGN_OR_RETURN(std::string text,
                             AnyValueText(is_map ? BytesIn(item.bytes(), 2) : item.bytes(), depth));
    if (is_map)
      text.insert(0, JsonString(BytesIn(item.bytes(), 1).substr(0, kMaxLabelBytes)) + ":");
    bytes += text.size();
    if (bytes > kMaxLabelBytes) return TooManyBytes();
    items.push_back(std::move(text));
  }
  // A map has no order, and must name the same series in whichever it comes.
  if (is_map) std::ranges::sort(items);
  return absl::StrCat(is_map ? "{" : "[", absl::StrJoin(items, ","), is_map ? "}" : "]");
}

// Within an array or a map, where `depth` is above 0, the text is JSON.
absl::StatusOr<std::string> AnyValueText(std::string_view any_value, int depth) {
  const auto quoted = [&](std::string_view text) -> absl::StatusOr<std::string> {
    if (text.size() > kMaxLabelBytes) return TooManyBytes();
    return depth > 0 ? JsonString(text) : std::string(text);
  };
  for (ProtoFields field(any_value); field.Next();) {
    switch (field.key()) {
      case Bytes(1):
        return quoted(field.bytes());
      case Varint(2):
        return field.number() != 0 ? "true" : "false";
      case Varint(3):
        return absl::StrCat(static_cast<int64_t>(field.number()));
      case Fixed64(4): {
        const double number = FromBits(field.number());
        return std::isfinite(number) ? DoubleText(number) : quoted(DoubleText(number));
      }
      case Bytes(5):
      case Bytes(6):
        return ListText(field.bytes(), field.key() == Bytes(6), depth + 1);
      case Bytes(7):
        return quoted(absl::Base64Escape(ToAbsl(field.bytes())));
      default:
        break;
    }
  }
  return depth > 0 ? "null" : "";
}

}  // namespace

absl::StatusOr<std::string> ValueText(std::string_view key_value) {
  return AnyValueText(BytesIn(key_value, 2), 0);
}

std::string DecimalText(double number) { return NumberText(number, std::chars_format::fixed); }

absl::Status Attributes::Add(std::string key, std::string value) {
  if (key.empty()) return absl::InvalidArgumentError("an attribute has no key");
  if (entries_.size() == kMaxLabels) {
    return absl::InvalidArgumentError(
        absl::StrCat("more attributes than the limit of ", kMaxLabels));
  }
  bytes_ += key.size() + value.size();
  if (bytes_ > kMaxLabelBytes) return TooManyBytes();
  std::string name = LabelName(key);
  entries_.push_back({std::move(name), std::move(key), std::move(value)});
  return absl::OkStatus();
}

absl::Status Attributes::AddMessage(std::string_view key_value) {
  GAPLESS_ASSIGN_OR_RETURN(std::string value, ValueText(key_value));
  return Add(std::string(BytesIn(key_value, 1)), std::move(value));
}

absl::Status Attributes::AddAll(std::string_view message, uint32_t number) {
  for (ProtoFields field(message); field.Next(Bytes(number));) {
    GAPLESS_RETURN_IF_ERROR(AddMessage(field.bytes()));
  }
  return absl::OkStatus();
}

std::vector<Label> Attributes::ToLabels() {
  std::ranges::sort(entries_, {}, [](const Entry& entry) {
    return std::tie(entry.name, entry.key, entry.value);
  });
  for (size_t i = entries_.size(); i-- > 1;) {
    if (entries_[i - 1].name != entries_[i].name) continue;
    entries_[i - 1].value.append(";").append(entries_[i].value);
    entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(i));
  }
  std::vector<Label> labels;
  labels.reserve(entries_.size());
  for (const Entry& entry : entries_) labels.push_back({entry.name, entry.value});
  return labels;
}

}  // namespace gapless::child::otlp
