#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gapless/v1/site_note.pb.h"

// The file of a parent's site keys. Each key has a slot of one sector, which is overwritten in
// place. So a change costs the same however many sites there are, a revocation needs no free space,
// and damage can only take a key away: it cannot bring back one that was revoked.
namespace gapless::sites {

inline constexpr size_t kSlotBytes = 512;

bool IsValidKey(const v1::SiteKey& key);

std::string EncodeSlot(const v1::SiteKey& key);
// Nothing for a slot that is damaged. A slot that was never written is left out.
std::map<size_t, std::optional<v1::SiteKey>> DecodeSlots(std::string_view bytes);

// Writes each key to the slot of its number, and syncs them all. It makes the file if need be.
absl::Status WriteSlots(const std::filesystem::path& file,
                        const std::map<size_t, v1::SiteKey>& keys);

}  // namespace gapless::sites
