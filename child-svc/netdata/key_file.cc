#include "child-svc/netdata/key_file.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child::netdata {
namespace {

constexpr size_t kMaxKeys = 10'000;
constexpr size_t kMaxKeyBytes = 256;

std::array<uint8_t, SHA256_DIGEST_LENGTH> DigestOf(std::string_view key) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const uint8_t*>(key.data()), key.size(), digest.data());
  return digest;
}

// Netdata 1.37 puts the key into a URL as it is, so other characters may not arrive.
bool IsKey(absl::string_view key) {
  return key.size() <= kMaxKeyBytes && std::ranges::all_of(key, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

}  // namespace

KeySet KeySet::Parse(std::string_view text) {
  KeySet keys;
  const absl::string_view whole = ToAbsl(WithoutUtf8Mark(text));
  if (absl::StrContains(whole, '\0')) {
    keys.fault_ = absl::InvalidArgumentError("it is not UTF-8; save it as UTF-8");
    return keys;
  }
  if (absl::StripAsciiWhitespace(whole).empty()) {
    keys.fault_ = absl::InvalidArgumentError("it is empty");
  }
  size_t number = 0;
  for (const absl::string_view line :
       absl::StrSplit(whole, absl::StrContains(whole, '\n') ? '\n' : '\r')) {
    ++number;
    const absl::string_view key =
        absl::StripAsciiWhitespace(ToAbsl(WithoutUtf8Mark(ToStd(line.substr(0, line.find('#'))))));
    if (key.empty()) continue;
    if (!IsKey(key)) {
      keys.fault_.Update(absl::InvalidArgumentError(
          absl::StrCat("line ", number, ": expected only an API key, of at most ", kMaxKeyBytes,
                       " letters, digits, dashes, dots and underscores")));
    } else if (keys.digests_.size() == kMaxKeys) {
      keys.fault_.Update(absl::InvalidArgumentError(
          absl::StrCat("line ", number, ": there are more than ", kMaxKeys, " keys")));
    } else {
      keys.digests_.push_back(DigestOf(ToStd(key)));
    }
  }
  return keys;
}

bool KeySet::Contains(std::string_view key) const {
  const auto digest = DigestOf(key);
  bool is_found = false;
  for (const auto& known : digests_) {
    is_found |= CRYPTO_memcmp(known.data(), digest.data(), digest.size()) == 0;
  }
  return is_found;
}

KeyFile::KeyFile(std::string path)
    : file_({{"netdata-key-file", std::move(path)}}, [this](const std::vector<std::string>& texts) {
        KeySet keys = KeySet::Parse(texts.front());
        const MutexLock lock(mutex_);
        keys_ = std::move(keys);
        ++generation_;
        return keys_.fault();
      }) {
  file_.LoadNow();
  fault_ = file_.fault();
}

void KeyFile::Poll() { Load(&access::WatchedFiles::Poll); }

void KeyFile::LoadNow() { Load(&access::WatchedFiles::LoadNow); }

void KeyFile::Load(void (access::WatchedFiles::*load)()) {
  const MutexLock loading(load_mutex_);
  (file_.*load)();
  const MutexLock lock(mutex_);
  if (std::exchange(fault_, file_.fault()) == file_.fault() || fault_.ok()) return;
  LogError("cannot reload a file in full", {{"reason", fault_}});
}

bool KeyFile::Contains(std::string_view key) const {
  const MutexLock lock(mutex_);
  return keys_.Contains(key);
}

uint64_t KeyFile::generation() const {
  const MutexLock lock(mutex_);
  return generation_;
}

absl::Status KeyFile::fault() const {
  const MutexLock lock(mutex_);
  return fault_;
}

absl::Status CheckKeyFile(const std::string& path) { return KeyFile(path).fault(); }

}  // namespace gapless::child::netdata
