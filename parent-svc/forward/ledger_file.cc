#include "parent-svc/forward/ledger_file.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/model/ids.h"

namespace gapless::forward {
namespace {

// The table has keys of the database's own too.
constexpr const char* kKeyPrefix = "w";

}  // namespace

void PutSpan(const Span& span, store::v1::ForwardSpan& stored) {
  stored.set_after(ToUnixMillis(span.range.after));
  stored.set_before(ToUnixMillis(span.range.before));
  stored.set_state(static_cast<store::v1::ForwardSpan::State>(span.state));
  stored.set_samples(span.samples);
  stored.set_is_live(span.is_live);
  stored.set_is_pinned(span.is_pinned);
  if (span.since) stored.set_since(ToUnixMillis(*span.since));
  stored.set_reason(span.reason);
}

absl::StatusOr<Span> GetSpan(const store::v1::ForwardSpan& stored) {
  Span span{.range = {FromUnixMillis(stored.after()), FromUnixMillis(stored.before())},
            .state = static_cast<Span::State>(stored.state()),
            .samples = stored.samples(),
            .is_live = stored.is_live(),
            .is_pinned = stored.is_pinned(),
            .reason = stored.reason()};
  if (stored.has_since()) span.since = FromUnixMillis(stored.since());
  const bool has_state =
      stored.state() >= Raw(Span::State::kQueued) && stored.state() <= Raw(Span::State::kLost);
  const bool has_since =
      span.since ? kAllTime.Contains(*span.since) : span.state == Span::State::kQueued;
  if (!has_state || !has_since || span.range.empty() || !kAllTime.Contains(span.range)) {
    return absl::DataLossError("a span of the ledger is impossible");
  }
  return span;
}

absl::Status LedgerFile::Load(absl::FunctionRef<absl::Status(uint64_t, const Record&)> take) {
  GAPLESS_ASSIGN_OR_RETURN(opened_, disk_->Open());
  const auto cursor = opened_.tables->NewCursor(tables::Table::kState);
  const std::string end = tables::KeyRange::All(tables::Table::kState).end;
  for (cursor->SeekFirst(kKeyPrefix, end); cursor->Valid(); cursor->Next()) {
    absl::string_view key = ToAbsl(cursor->key());
    if (!absl::ConsumePrefix(&key, kKeyPrefix)) break;
    uint64_t id = 0;
    Record record;
    if (!absl::SimpleAtoi(key, &id) ||
        !record.ParseFromArray(cursor->value().data(), static_cast<int>(cursor->value().size()))) {
      return absl::DataLossError("a record of the ledger cannot be read");
    }
    GAPLESS_RETURN_IF_ERROR(take(id, record));
  }
  return cursor->status();
}

absl::Status LedgerFile::Reclaim() {
  GAPLESS_RETURN_IF_ERROR(opened_.write_fault);
  const tables::KeyRange all = tables::KeyRange::All(tables::Table::kState);
  return opened_.tables->Reclaim(tables::Table::kState, kKeyPrefix, all.end);
}

absl::Status LedgerFile::Write(const Changes& changes) {
  if (!opened_.write_fault.ok()) {
    if (!disk_->AcceptsWrites()) return opened_.write_fault;
    opened_.tables.reset();
    GAPLESS_ASSIGN_OR_RETURN(opened_, disk_->Open());
    GAPLESS_RETURN_IF_ERROR(opened_.write_fault);
  }
  std::vector<tables::Mutation> mutations;
  for (const auto& [id, record] : changes) {
    mutations.push_back({record ? tables::Mutation::Kind::kPut : tables::Mutation::Kind::kDelete,
                         tables::Table::kState, absl::StrCat(kKeyPrefix, id),
                         record ? record->SerializeAsString() : ""});
  }
  return opened_.write_fault = opened_.tables->Write(mutations);
}

}  // namespace gapless::forward
