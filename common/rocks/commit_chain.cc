#include "common/rocks/commit_chain.h"

#include <fcntl.h>
#include <rocksdb/db.h>

#include <fstream>
#include <memory>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/tables/key_bytes.h"

namespace gapless::rocks {

absl::StatusOr<CommitChain> ReadCommitChain(const Database& database,
                                            const std::filesystem::path& tables) {
  const tables::KeyRange range = tables::kCommitKeys.All();
  const std::unique_ptr<rocksdb::Iterator> keys(
      database.db().NewIterator({}, database.family(tables::Table::kState)));
  CommitChain chain;
  std::vector<uint64_t> numbers;
  for (keys->Seek(range.begin); keys->Valid() && keys->key().ToStringView() < range.end;
       keys->Next()) {
    numbers.push_back(tables::kCommitKeys.NumberOf(keys->key().ToStringView()));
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

void CommitFile::Write(uint64_t number) const {
  const std::string text = absl::StrFormat("%020d %020d\n", number, number);
  // After a failure the file has an earlier number, which is still true.
  std::ignore = ::pwrite(file_.get(), text.data(), text.size(), 0);
}

}  // namespace gapless::rocks
