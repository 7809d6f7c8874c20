#include "parent-svc/forward/sharing/identity.h"

#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"

namespace gapless::forward {
namespace {

// Makes it slow to find a weak secret by trying.
constexpr int kHashRounds = 50'000;

std::string Joined(const std::vector<std::string>& fields) {
  std::string joined;
  for (const std::string& field : fields) absl::StrAppend(&joined, field.size(), ":", field);
  return joined;
}

uint64_t SlowHashOf(const std::string& text) {
  constexpr std::array<unsigned char, 16> kSalt{"gapless forward"};
  std::array<unsigned char, sizeof(uint64_t)> bytes{};
  if (PKCS5_PBKDF2_HMAC(text.data(), static_cast<int>(text.size()), kSalt.data(), kSalt.size(),
                        kHashRounds, EVP_sha256(), bytes.size(), bytes.data()) != 1) {
    return 0;
  }
  uint64_t hash = 0;
  for (const unsigned char byte : bytes) hash = hash << 8 | byte;
  return hash;
}

}  // namespace

std::string DescribeReceiver(const ReceiverOptions& receiver, const std::string& machine) {
  if (!receiver.identity.empty()) return Joined({receiver.identity});
  const http::HttpEndpoint& endpoint = receiver.endpoint;
  const std::string token =
      endpoint.bearer_token_file.empty() ? "" : ReadSmallFile(endpoint.bearer_token_file);
  std::vector<std::string> headers;
  for (const auto& [name, value] : endpoint.headers) {
    headers.push_back(absl::StrCat(absl::AsciiStrToLower(name), ":", value));
  }
  std::ranges::sort(headers);
  return Joined({endpoint.Redacted(), endpoint.url.query, Joined(headers),
                 endpoint.url.user + endpoint.username,
                 std::string(absl::StripAsciiWhitespace(token)),
                 endpoint.url.address.IsLoopback() ? machine : ""});
}

// Clones share a host name, and containers share a boot.
std::string DescribeMachine() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::error_code ignored;
  return Joined({host.data(), ReadSmallFile("/proc/sys/kernel/random/boot_id"),
                 std::filesystem::read_symlink("/proc/self/ns/net", ignored).string()});
}

uint64_t ReceiverIdentity::Get() {
  std::string description = DescribeReceiver(receiver_, machine_);
  if (description != description_) {
    hash_ = SlowHashOf(description);
    description_ = std::move(description);
  }
  return hash_;
}

}  // namespace gapless::forward
