#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/tables/disk.h"
#include "gapless/store/v1/forwarding.pb.h"
#include "parent-svc/forward/span_list.h"

namespace gapless::forward {

using Record = store::v1::ForwardRecord;

void PutSpan(const Span& span, store::v1::ForwardSpan& stored);
absl::StatusOr<Span> GetSpan(const store::v1::ForwardSpan& stored);

// The numbered records of a ledger, in a database of their own. For one thread at a time.
class LedgerFile {
 public:
  // An absent record is a deleted one.
  using Changes = std::map<uint64_t, std::optional<Record>>;

  explicit LedgerFile(std::unique_ptr<tables::Disk> disk) : disk_(std::move(disk)) {}

  // DataLoss for damage.
  absl::Status Load(absl::FunctionRef<absl::Status(uint64_t id, const Record&)> take);
  // Syncs all of the changes or none. After an error, the next call reopens the database.
  absl::Status Write(const Changes& changes);
  // Rids the files of the old versions of the records. Slow.
  absl::Status Reclaim();

 private:
  const std::unique_ptr<tables::Disk> disk_;
  tables::Disk::Opened opened_;
};

}  // namespace gapless::forward
