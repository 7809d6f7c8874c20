#include "common/rocks/commit_chain.h"

#include <fcntl.h>
#include <rocksdb/db.h>

#include <fstream>
#include <memory>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/codec/checksum.h"
#include "common/store/format/keys.h"

namespace gapless {
namespace {

// Only a damaged length is larger.
constexpr size_t kMaxFootnoteBytes = size_t{1} << 20;

}  // namespace

std::string CommitKey(uint64_t number) {
  return StateKey{.kind = RecordKind::kCommit, .number = number}.Encode();
}

absl::StatusOr<CommitChain> ReadCommitChain(const Database& database,
                                            const std::filesystem::path& tables) {
  const KeyRange range = StateKey::All(RecordKind::kCommit);
  const std::unique_ptr<rocksdb::Iterator> keys(
      database.db().NewIterator({}, database.family(Table::kState)));
  CommitChain chain;
  std::vector<uint64_t> numbers;
  for (keys->Seek(range.begin); keys->Valid() && keys->key().ToStringView() < range.end;
       keys->Next()) {
    numbers.push_back(StateKey::Decode(keys->key().ToStringView()).value_or(StateKey{}).number);
  }
  if (!numbers.empty()) {
    chain.last = numbers.back();
    chain.lacks_earlier = numbers.size() != 2 || numbers.front() != 0;
  }
  GAPLESS_RETURN_IF_ERROR(ToStatus(keys->status()));
  chain.lacks_end = chain.last < CommitFile::Read(tables);
  return chain;
}

CommitFile::CommitFile(const std::filesystem::path& tables)
    : file_(::open((tables / kCommitFile).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)) {}

uint64_t CommitFile::Read(const std::filesystem::path& tables) {
  uint64_t number = 0;
  uint64_t again = 0;
  std::ifstream(tables / kCommitFile) >> number >> again;
  return number == again ? number : 0;
}

std::string CommitFile::ReadFootnote(const std::filesystem::path& tables) {
  std::ifstream file(tables / kCommitFile, std::ios::binary);
  uint64_t number = 0;
  size_t size = 0;
  if (!(file >> number >> number >> size).ignore() || size > kMaxFootnoteBytes) return {};
  std::string bytes(size, 0);
  file.read(bytes.data(), std::ssize(bytes));
  return std::string(codec::WithoutChecksum(bytes).value_or(""));
}

void CommitFile::Write(uint64_t number, const std::string& footnote) const {
  const std::string bytes = codec::WithChecksum(footnote);
  const std::string text =
      absl::StrFormat("%020d %020d %d\n%s", number, number, bytes.size(), bytes);
  // After a failure the file has an earlier number, which is still true.
  std::ignore = ::pwrite(file_.get(), text.data(), text.size(), 0);
}

}  // namespace gapless
