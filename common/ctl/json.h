#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace gapless::ctl {

// As grpcurl prints it, without a line break at the end. `depth` is how deep it lies in a document.
std::string ToJson(const google::protobuf::Message& message, size_t depth = 0);

// For an answer that no RPC gives: an object of texts.
std::string ToJson(const std::vector<std::pair<std::string, std::string>>& fields);

}  // namespace gapless::ctl
