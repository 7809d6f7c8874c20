#include "common/rocks/table_file.h"

#include <rocksdb/sst_file_reader.h>

#include <algorithm>
#include <memory>
#include <string>

#include "absl/numeric/int128.h"
#include "common/base/status.h"
#include "common/rocks/database.h"

namespace gapless::rocks {
namespace {

// Keys are searched as numbers. Only those of the store's indexes are longer, and a repair makes
// them anew.
constexpr size_t kSearchedKeyBytes = 15;

absl::uint128 ToNumber(std::string_view key) {
  absl::uint128 number = 0;
  for (size_t i = 0; i < kSearchedKeyBytes; ++i) {
    number = number << 8 | (i < key.size() ? static_cast<uint8_t>(key[i]) : 0);
  }
  return number;
}

std::string ToKey(absl::uint128 number) {
  std::string key(kSearchedKeyBytes, 0);
  for (size_t i = kSearchedKeyBytes; i-- > 0; number >>= 8) {
    key[i] = static_cast<char>(absl::Uint128Low64(number));
  }
  return key;
}

// Otherwise a seek would ask the file's filter, and find nothing after a key that is absent.
rocksdb::ReadOptions InKeyOrder() {
  rocksdb::ReadOptions options;
  options.total_order_seek = true;
  return options;
}

// The entries from the first readable one after `unreadable`. Null if there is none.
std::unique_ptr<rocksdb::Iterator> SeekPast(rocksdb::SstFileReader& reader,
                                            std::string_view unreadable) {
  std::unique_ptr<rocksdb::Iterator> entries;
  const auto can_read = [&](absl::uint128 number) {
    entries.reset(
        reader.NewIterator(InKeyOrder()));  // One that has failed may fail on good blocks too.
    entries->Seek(ToKey(number));
    return entries->status().ok();
  };
  const absl::uint128 last = ToNumber(tables::KeyRange::All(tables::Table::kState).end);
  absl::uint128 bad = ToNumber(unreadable);
  absl::uint128 good = bad;
  // Growing strides find the nearest end of the hole, and rarely that of a later one.
  for (absl::uint128 stride = 1;; stride *= 2, bad = good) {
    if (bad == last) return nullptr;
    good = std::min(bad + stride, last);
    if (can_read(good)) break;
  }
  while (good - bad > 1) {
    const absl::uint128 middle = bad + (good - bad) / 2;
    (can_read(middle) ? good : bad) = middle;
  }
  return can_read(good) && entries->Valid() ? std::move(entries) : nullptr;
}

// Running out of descriptors or memory passes, and is no damage.
absl::Status CheckIsDamage(const rocksdb::Status& failure) {
  const absl::Status status = ToStatus(failure);
  return absl::IsDataLoss(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::Status CheckTableFile(const std::filesystem::path& file, const RocksOptions& options) {
  return ToStatus(rocksdb::SstFileReader(NativeOptions(options, tables::Table::kState)).Open(file));
}

absl::StatusOr<std::vector<tables::KeyRange>> ReadTableFile(const std::filesystem::path& file,
                                                            const tables::KeyRange& keys,
                                                            const RocksOptions& options,
                                                            TakeEntry take) {
  rocksdb::SstFileReader reader(NativeOptions(options, keys.table));
  if (const rocksdb::Status status = reader.Open(file); !status.ok()) {
    GAPLESS_RETURN_IF_ERROR(CheckIsDamage(status));
    return std::vector{keys};
  }
  std::vector<tables::KeyRange> holes;
  std::string unread = keys.begin;
  std::unique_ptr<rocksdb::Iterator> entries(reader.NewIterator(InKeyOrder()));
  for (entries->SeekToFirst();;) {
    for (; entries->Valid(); entries->Next()) {
      GAPLESS_RETURN_IF_ERROR(take(entries->key().ToStringView(), entries->value().ToStringView()));
      unread = entries->key().ToString() + '\0';
    }
    if (entries->status().ok()) return holes;
    GAPLESS_RETURN_IF_ERROR(CheckIsDamage(entries->status()));
    entries = SeekPast(reader, unread);
    holes.push_back({keys.table, unread, entries ? entries->key().ToString() : keys.end});
    if (!entries) return holes;
  }
}

}  // namespace gapless::rocks
