#include "child-svc/otlp/json.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <protozero/pbf_writer.hpp>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/histogram.h"
#include "common/model/sample.h"
#include "opentelemetry/metrics_service.pb.h"

namespace gapless::child::otlp {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using JsonType = simdjson::ondemand::json_type;
using JsonValue = simdjson::ondemand::value;

// Protobuf's own limit. An attribute that is too deep is well below it, and costs only its point.
constexpr int kMaxMessageDepth = 100;
// Neither UTF-8 nor an id. It stands for a string or an id that cannot be read, so that only the
// point or the exemplar that has it is rejected.
constexpr std::string_view kUnreadable = "\xff";

absl::Status Expected(const char* what) {
  return absl::InvalidArgumentError(absl::StrCat(": expected ", what));
}

// The message of an error starts with the path to its place, which each level prolongs.
absl::Status Within(std::string_view step, const absl::Status& error) {
  if (error.ok()) return error;
  return absl::InvalidArgumentError(absl::StrCat(ToAbsl(step), error.message()));
}

absl::StatusOr<std::string_view> StringOf(JsonValue value) {
  if (value.type() != JsonType::string) return Expected("a string");
  std::string_view text;
  // JavaScript writes half of a surrogate pair for a string that was cut within a character.
  return value.get_string().get(text) == simdjson::SUCCESS ? text : kUnreadable;
}

// Any number may also come as a string.
absl::string_view NumberTextOf(JsonValue value) {
  if (value.type() == JsonType::string) return ToAbsl(*StringOf(value));
  if (value.type() != JsonType::number) return "";
  return absl::StripTrailingAsciiWhitespace(ToAbsl(value.raw_json_token()));
}

absl::StatusOr<double> DoubleOf(JsonValue value) {
  double number = 0;
  if (!absl::SimpleAtod(NumberTextOf(value), &number)) return Expected("a number");
  return std::isnan(number) ? FromBits(kPlainNanBits) : number;
}

template <typename Integer>
absl::StatusOr<Integer> IntegerIn(absl::string_view text) {
  if (Integer integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  // Such as 1.7e18.
  using Limits = std::numeric_limits<Integer>;
  if (double number = 0; absl::SimpleAtod(text, &number) && number == std::trunc(number) &&
                         number >= static_cast<double>(Limits::min()) &&
                         number < std::ldexp(1, Limits::digits)) {
    return static_cast<Integer>(number);
  }
  return Expected("an integer within its range");
}

absl::StatusOr<std::string> BytesOf(JsonValue value, const FieldDescriptor& field) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string_view text, StringOf(value));
  std::string bytes;
  if (field.name() == "trace_id" || field.name() == "span_id") {
    if (text.size() % 2 != 0 || !std::ranges::all_of(text, absl::ascii_isxdigit)) {
      return std::string(kUnreadable);
    }
    for (size_t i = 0; i < text.size(); i += 2) {
      bytes += static_cast<char>(std::stoi(std::string(text.substr(i, 2)), nullptr, 16));
    }
  } else if (!absl::Base64Unescape(ToAbsl(text), &bytes) &&
             !absl::WebSafeBase64Unescape(ToAbsl(text), &bytes)) {
    return Expected("base64");
  }
  return bytes;
}

// OTLP allows only numbers, but senders that use Protobuf's own printer write names.
absl::StatusOr<int32_t> EnumOf(JsonValue value, const FieldDescriptor& field) {
  const absl::string_view text = NumberTextOf(value);
  const auto* const named = field.enum_type()->FindValueByName(std::string(text));
  return named != nullptr ? named->number() : IntegerIn<int32_t>(text);
}

absl::StatusOr<std::string> MessageFrom(simdjson::ondemand::object object, const Descriptor& type,
                                        int depth);

absl::Status AddValue(JsonValue value, const FieldDescriptor& field, int depth,
                      protozero::pbf_writer& out) {
  const auto add = [&](const auto& read, auto write) {
    if (read.ok()) (out.*write)(field.number(), *read);
    return read.status();
  };
  const auto add_bytes = [&](const auto& read) {
    if (read.ok()) out.add_bytes(field.number(), read->data(), read->size());
    return read.status();
  };
  using Writer = protozero::pbf_writer;
  switch (field.type()) {
    case FieldDescriptor::TYPE_MESSAGE:
      if (value.type() != JsonType::object) return Expected("an object");
      if (depth == kMaxMessageDepth) return Expected("less nesting");
      return add_bytes(MessageFrom(value.get_object(), *field.message_type(), depth + 1));
    case FieldDescriptor::TYPE_STRING:
      return add_bytes(StringOf(value));
    case FieldDescriptor::TYPE_BYTES:
      return add_bytes(BytesOf(value, field));
    case FieldDescriptor::TYPE_BOOL:
      if (value.type() != JsonType::boolean) return Expected("true or false");
      out.add_bool(field.number(), value.get_bool());
      return absl::OkStatus();
    case FieldDescriptor::TYPE_ENUM:
      return add(EnumOf(value, field), &Writer::add_enum);
    case FieldDescriptor::TYPE_DOUBLE:
      return add(DoubleOf(value), &Writer::add_double);
    case FieldDescriptor::TYPE_FIXED64:
      return add(IntegerIn<uint64_t>(NumberTextOf(value)), &Writer::add_fixed64);
    case FieldDescriptor::TYPE_SFIXED64:
      return add(IntegerIn<int64_t>(NumberTextOf(value)), &Writer::add_sfixed64);
    case FieldDescriptor::TYPE_SINT32:
      return add(IntegerIn<int32_t>(NumberTextOf(value)), &Writer::add_sint32);
    case FieldDescriptor::TYPE_INT64:
      return add(IntegerIn<int64_t>(NumberTextOf(value)), &Writer::add_int64);
    default:
      return add(IntegerIn<uint64_t>(NumberTextOf(value)), &Writer::add_uint64);
  }
}

absl::Status AddField(JsonValue value, const FieldDescriptor& field, int depth,
                      protozero::pbf_writer& out) {
  if (value.type() == JsonType::null) return absl::OkStatus();
  if (!field.is_repeated()) return AddValue(value, field, depth, out);
  if (value.type() != JsonType::array) return Expected("an array");
  // "0," grows to nine bytes here. A list past the limit is rejected, however long it is.
  const bool is_cut =
      field.type() == FieldDescriptor::TYPE_FIXED64 || field.type() == FieldDescriptor::TYPE_DOUBLE;
  size_t index = 0;
  for (auto item : value.get_array()) {
    if (is_cut && index > kMaxBuckets) continue;
    const absl::Status added = AddValue(item.value(), field, depth, out);
    if (!added.ok()) return Within(absl::StrCat("[", index, "]"), added);
    ++index;
  }
  return absl::OkStatus();
}

// OTLP allows only timeUnixNano. To ignore time_unix_nano as unknown would confirm an export and
// store nothing of it.
const FieldDescriptor* FieldNamed(const Descriptor& type, std::string_view key) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->json_name() == key || type.field(i)->name() == key) return type.field(i);
  }
  return nullptr;
}

absl::StatusOr<std::string> MessageFrom(simdjson::ondemand::object object, const Descriptor& type,
                                        int depth) {
  std::string message;
  protozero::pbf_writer out(message);
  for (auto member : object) {
    const std::string_view key = member.unescaped_key();
    const FieldDescriptor* const field = FieldNamed(type, key);
    if (field == nullptr) continue;
    const absl::Status added = AddField(member.value(), *field, depth, out);
    if (!added.ok()) return Within(absl::StrCat(depth == 0 ? "" : ".", ToAbsl(key)), added);
  }
  return message;
}

}  // namespace

absl::StatusOr<std::string> JsonToProtobuf(std::string json) {
  if (HasUtf16Mark(json)) return absl::InvalidArgumentError("the body is UTF-16; send UTF-8");
  const size_t size = WithoutUtf8Mark(json).size();
  const size_t start = json.size() - size;
  json.append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(&json[start], size, json.size() - start);
    GAPLESS_ASSIGN_OR_RETURN(std::string message,
                             MessageFrom(document.get_object(),
                                         *opentelemetry::proto::collector::metrics::v1::
                                             ExportMetricsServiceRequest::descriptor(),
                                         0));
    // Such as a second export, in a file that has one on each line.
    if (document.current_location().error() == simdjson::SUCCESS) {
      return absl::InvalidArgumentError("the body has more after its JSON object");
    }
    return message;
  } catch (const simdjson::simdjson_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("the body is not a JSON object: ", error.what()));
  }
}

}  // namespace gapless::child::otlp
