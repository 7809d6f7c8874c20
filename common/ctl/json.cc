#include "common/ctl/json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <memory>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ctl/text/display.h"

namespace gapless::ctl {
namespace {

namespace protobuf = google::protobuf;

// By way of bytes, since only those can have a map's keys in order.
std::string CompactJson(const protobuf::Message& message) {
  static protobuf::util::TypeResolver* const kResolver =
      protobuf::util::NewTypeResolverForDescriptorPool("type.googleapis.com",
                                                       protobuf::DescriptorPool::generated_pool());
  std::string bytes;
  {
    protobuf::io::StringOutputStream stream(&bytes);
    protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    GAPLESS_CHECK(message.SerializeToCodedStream(&coded));
  }
  protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = protobuf::util::BinaryToJsonString(
      kResolver, absl::StrCat("type.googleapis.com/", message.GetTypeName()), bytes, &json,
      options);
  // Only a time or a duration that is out of range has no JSON.
  return status.ok() ? json : "null";
}

// Protobuf's own indentation differs from grpcurl's, and from one release to the next.
std::string Indented(std::string_view compact, size_t depth) {
  std::string text;
  const auto break_line = [&] { text.append("\n").append(2 * depth, ' '); };
  bool is_in_string = false;
  for (size_t i = 0; i < compact.size(); ++i) {
    const char c = compact[i];
    const std::string_view pair = compact.substr(i, 2);
    if (is_in_string ? c == '\\' : pair == "{}" || pair == "[]") {
      text += pair;
      ++i;
      continue;
    }
    if (c == '"') is_in_string = !is_in_string;
    if (!is_in_string && (c == '}' || c == ']')) {
      --depth;
      break_line();
    }
    text += c;
    if (is_in_string) continue;
    if (c == '{' || c == '[') ++depth;
    if (c == '{' || c == '[' || c == ',') break_line();
    if (c == ':') text += ' ';
  }
  return text;
}

}  // namespace

std::string ToJson(const protobuf::Message& message, size_t depth) {
  return Indented(CompactJson(message), depth);
}

std::string ToJson(const std::vector<std::pair<std::string, std::string>>& fields) {
  protobuf::Struct object;
  for (const auto& [name, text] : fields) {
    (*object.mutable_fields())[name].set_string_value(IsValidUtf8(text) ? text : Harmless(text));
  }
  return ToJson(object);
}

}  // namespace gapless::ctl
