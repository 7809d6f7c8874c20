#include <algorithm>

#include "common/model/status.h"
#include "common/store/records.h"
#include "common/store/seal.h"
#include "common/store/store.h"

namespace gapless {
namespace {

// What a commit seals for one child: enough to outpace its writes, and little enough to be brief.
constexpr size_t kSealedSamplesPerCommit = size_t{256} * 1024;
constexpr size_t kSealedPerAppended = 8;

absl::Status SealAlongside(Source& source) {
  const size_t appended = std::exchange(source.log().fresh_samples, 0);
  if (appended == 0) return absl::OkStatus();
  if (SealIsDue(source)) BeginSealPass(source);
  return ContinueSealPass(source, std::max(kSealedSamplesPerCommit, kSealedPerAppended * appended));
}

}  // namespace

Transaction::~Transaction() {
  if (!lock_.owns_lock()) return;
  if (has_failed_ || has_edits()) {
    store_.ReloadAfterFailure();
  } else {
    journal().staging.CloseCursor();
  }
}

bool Transaction::has_edits() const {
  return !journal().edited_sources.empty() || !journal().staging.empty();
}

Source* Transaction::Find(std::string_view name) const {
  const auto it = sources().find(name);
  return it == sources().end() ? nullptr : it->second.get();
}

Source& Transaction::FindOrAdd(std::string_view name) {
  if (Source* source = Find(name)) return *source;
  uint32_t next_id = 0;
  for (const auto& [other, source] : sources()) next_id = std::max(next_id, Raw(source->id()) + 1);
  auto& source = store_.contents_->sources[std::string(name)] = std::make_unique<Source>(
      journal(), SourceId{next_id},
      SourceState{.name = std::string(name), .next_chart_id = journal().first_chart_id});
  SourceState& state = source->EditState();
  for (const std::string& reader : journal().fleet_readers)
    state.readers[reader].is_presumed = true;
  return *source;
}

void Transaction::Remove(Source& source) {
  Journal& journal = this->journal();
  source.Clear();
  std::erase(journal.edited_sources, &source);
  journal.first_chart_id = std::max(journal.first_chart_id, source.state().next_chart_id);
  for (const RecordKind kind : {RecordKind::kSource, RecordKind::kProgress}) {
    journal.staging.Delete(Table::kState, StateKey{kind, source.id()}.Encode());
  }
  journal.staging.Delete(Table::kBlocks, NameplateKey(source.id()));
  store_.contents_->nameplates.erase(source.id());
  store_.contents_->sources.erase(sources().find(source.name()));
}

void Transaction::Abandon(const absl::Status& cause) {
  has_failed_ = true;
  store_.NoteFailure(cause);
}

void Transaction::NoteReadFailure(const absl::Status& cause) {
  store_.NoteFailure(cause);
  store_.Changed();
}

absl::Status Transaction::Commit() {
  if (!has_edits()) return absl::OkStatus();
  absl::Status status = Write();
  if (status.ok()) {
    ++store_.commits_;
    store_.Changed();
  } else {
    Abandon(status);
  }
  return status;
}

absl::Status Transaction::Discard(const KeyRange& range) {
  GAPLESS_RETURN_IF_ERROR(writable());
  journal().staging.CloseCursor();
  absl::Status status = store_.contents_->tables->Discard(range);
  if (!status.ok()) Abandon(status);
  return status;
}

absl::Status Transaction::Write() {
  GAPLESS_RETURN_IF_ERROR(writable());
  Journal& journal = this->journal();
  for (Source* source : std::exchange(journal.edited_sources, {})) {
    GAPLESS_RETURN_IF_ERROR(SealAlongside(*source));
    source->Save();
    StageNameplate(*source);
  }
  StageClock(journal);
  store_.written_bytes_ +=
      journal.staging.put_bytes() -
      std::exchange(store_.contents_->counted_bytes, journal.staging.put_bytes());
  return journal.staging.Commit();
}

void Transaction::StageNameplate(const Source& source) {
  const bool is_replica = source.state().upstream.has_value();
  const auto [written, is_first] =
      store_.contents_->nameplates.try_emplace(source.id(), is_replica);
  if (!is_first && std::exchange(written->second, is_replica) == is_replica) return;
  Staging& staging = journal().staging;
  const std::string key = NameplateKey(source.id());
  const std::string value = EncodeNameplate({source.name(), is_replica});
  // It lies at the far end of the table. In one file with an expiry at the near end, it would have
  // the whole table rewritten, for which a full volume has no room.
  if (is_first && staging.Get(Table::kBlocks, key).value_or(std::nullopt) == value) return;
  staging.Put(Table::kBlocks, key, value);
}

}  // namespace gapless
