#include "parent-svc/sites/key_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "common/access/site_key.h"
#include "common/base/file_descriptor.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless::sites {
namespace {

// A slot is a checksum of its rest, the length of the message in two bytes, the message, and zeros.
constexpr size_t kChecksumBytes = sizeof(XXH64_canonical_t);
constexpr size_t kHeaderBytes = kChecksumBytes + 2;

std::string ChecksumOf(std::string_view slot) {
  slot.remove_prefix(kChecksumBytes);
  XXH64_canonical_t checksum;
  XXH64_canonicalFromHash(&checksum, XXH3_64bits(slot.data(), slot.size()));
  return {reinterpret_cast<const char*>(&checksum), sizeof(checksum)};
}

std::optional<v1::SiteKey> DecodeSlot(std::string_view slot) {
  if (slot.size() != kSlotBytes || !slot.starts_with(ChecksumOf(slot))) return std::nullopt;
  const size_t length = size_t{256} * static_cast<uint8_t>(slot[kChecksumBytes]) +
                        static_cast<uint8_t>(slot[kChecksumBytes + 1]);
  const std::string_view message = slot.substr(kHeaderBytes, length);
  v1::SiteKey key;
  if (!key.ParseFromArray(message.data(), static_cast<int>(message.size()))) return std::nullopt;
  key.DiscardUnknownFields();
  return IsValidKey(key) ? std::optional(key) : std::nullopt;
}

}  // namespace

bool IsValidKey(const v1::SiteKey& key) {
  const auto is_time = [](int64_t millis) {
    return millis >= 0 && millis <= ToUnixMillis(kAllTime.before);
  };
  return key.hash().size() == access::kSiteKeyHashBytes && CheckNodeName(key.child()).ok() &&
         key.enrolled() != 0 && is_time(key.enrolled()) && is_time(key.joined()) &&
         is_time(key.revoked());
}

std::string EncodeSlot(const v1::SiteKey& key) {
  const std::string message = key.SerializeAsString();
  GAPLESS_CHECK(kHeaderBytes + message.size() <= kSlotBytes);
  std::string slot(kChecksumBytes, '\0');
  slot += {static_cast<char>(message.size() / 256), static_cast<char>(message.size() % 256)};
  slot += message;
  slot.resize(kSlotBytes);
  return slot.replace(0, kChecksumBytes, ChecksumOf(slot));
}

std::map<size_t, std::optional<v1::SiteKey>> DecodeSlots(std::string_view bytes) {
  std::map<size_t, std::optional<v1::SiteKey>> slots;
  for (size_t number = 0; number * kSlotBytes < bytes.size(); ++number) {
    const std::string_view slot = bytes.substr(number * kSlotBytes, kSlotBytes);
    if (slot.find_first_not_of('\0') != std::string_view::npos) slots[number] = DecodeSlot(slot);
  }
  return slots;
}

absl::Status WriteSlots(const std::filesystem::path& file,
                        const std::map<size_t, v1::SiteKey>& keys) {
  const auto failure = [&] {
    return absl::UnavailableError(absl::StrCat("cannot write ", Quoted(file.string()), ": ",
                                               std::generic_category().message(errno)));
  };
  const FileDescriptor output(::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
  if (!output.valid()) return failure();
  for (const auto& [number, key] : keys) {
    const std::string slot = EncodeSlot(key);
    errno = ENOSPC;  // A short write sets no error of its own.
    const auto offset = static_cast<off_t>(number * kSlotBytes);
    if (::pwrite(output.get(), slot.data(), slot.size(), offset) != std::ssize(slot))
      return failure();
  }
  if (::fdatasync(output.get()) != 0) return failure();
  return Sync(file.parent_path());
}

}  // namespace gapless::sites
