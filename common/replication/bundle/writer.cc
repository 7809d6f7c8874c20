#include "common/replication/bundle/writer.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/seals.h"
#include "common/replication/send/announcer.h"
#include "common/replication/send/answer.h"

namespace gapless::replication {
namespace {

v1::BundleRecord HeaderOf(const store::ChildStore& child, Revision base, Time now,
                          Millis send_interval) {
  const store::StoreState& state = child.store_state();
  v1::BundleRecord record;
  v1::BundleHeader& header = *record.mutable_header();
  header.set_child(child.name());
  for (const Label label : child.state().labels) {
    (*header.mutable_labels())[std::string(label.name)] = label.value;
  }
  header.set_store_id(Raw(state.store_id));
  for (const Run& run : state.runs) {
    v1::BundleHeader::Run& sent = *header.add_runs();
    sent.set_id(Raw(run.id));
    sent.set_start_revision(Raw(run.start));
    sent.set_started(ToUnixMillis(run.started));
  }
  header.set_base_revision(Raw(base));
  header.set_revision(Raw(state.revision));
  header.set_clock(ToUnixMillis(now));
  header.set_held_after(ToUnixMillis(child.extent().after));
  header.set_send_interval(send_interval.count());
  return record;
}

}  // namespace

absl::StatusOr<BundleWriter> BundleWriter::Begin(store::Store& store, const std::string& parent,
                                                 const ReplicationConfig& config, Time now) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(parent));
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  store::ChildStore* child = transaction.Find(transaction.store_state().name);
  if (child == nullptr)
    return absl::NotFoundError("the store has collected nothing under its name");
  const store::SubscriberMap& subscribers = child->state().subscribers;
  // A store that cannot write must still be able to hand over what it has.
  if (transaction.writable().ok()) {
    if (!subscribers.contains(parent)) {
      if (subscribers.size() >= store::kMaxSubscribers) {
        return absl::FailedPreconditionError(absl::StrCat(
            "there are ", store::kMaxSubscribers, " parents already: Forget those that are gone"));
      }
      child->subscribers().Add(parent);
    }
    child->subscribers().NoteBundle(parent, transaction.store_state().revision);
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }

  BundleWriter writer(store, config);
  if (const auto known = subscribers.find(parent); known != subscribers.end()) {
    writer.needs_after_ = known->second.needs_after;
    writer.seals_written_ = writer.base_ = known->second.complete_revision;
  }
  writer.run_ = transaction.store_state().runs.back().id;
  writer.header_ = HeaderOf(*child, writer.base_, now, config.link.send_interval);
  writer.parts_ = child->catalog().Select([&](const store::Summary& parts) {
    return parts.last_change > writer.base_ || parts.extent.before > writer.needs_after_;
  });
  return writer;
}

// The parent will want all after the part's last sample that it has, and each span that has
// changed.
absl::StatusOr<Time> BundleWriter::StartOf(const store::ChildStore& child,
                                           const store::Part& part) const {
  Time start = needs_after_;
  for (const auto& [range, revision] : part.changed()) {
    if (revision > base_) start = std::min(start, range.after);
  }
  GAPLESS_ASSIGN_OR_RETURN(const auto last,
                           child.blocks().reader().Last(part.id(), {kAllTime.after, start}));
  return last ? last->range().before : part.extent().after;
}

absl::Status BundleWriter::Fill(const store::ChildStore& child, v1::Batch& batch) {
  for (size_t bytes = 0, weight = 0;
       !parts_.empty() && bytes < batch_bytes_ && weight < kMaxBatchSamples / 2;) {
    const PartId id = *parts_.begin();
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child.catalog().Find(id));
    if (part != nullptr) {
      // In each batch, since the part may have got series or late samples since the last.
      v1::Announcement& announcement = *batch.add_announcements();
      PutAnnouncement(*part, part->extent(), announcement);
      bytes += announcement.ByteSizeLong();
      if (!after_) {
        GAPLESS_ASSIGN_OR_RETURN(after_, StartOf(child, *part));
      }
    }
    const Time end = part == nullptr ? kAllTime.after : part->extent().before;
    while (after_ && *after_ < end) {
      GAPLESS_ASSIGN_OR_RETURN(
          const Answered answered,
          WriteAnswer(
              child, part, {id, {*after_, end}, end},
              {kAllTime.length(), batch_bytes_ - std::min(bytes, batch_bytes_ - 1), block_bytes_},
              *batch.add_answers()));
      bytes += answered.bytes;
      weight += answered.weight;
      after_ = answered.covered.before;
      if (*after_ < end && (bytes >= batch_bytes_ || weight >= kMaxBatchSamples / 2)) {
        return absl::OkStatus();
      }
    }
    parts_.Remove(id);
    after_.reset();
  }
  return absl::OkStatus();
}

absl::Status BundleWriter::AddSeals(const store::ChildStore& child, v1::Batch& batch) {
  if (seals_written_ >= child.state().seals_revision) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(PutSeals(child, seals_written_, batch_bytes_, *batch.mutable_seals()));
  seals_written_ = Revision{batch.seals().revision()};
  // The parent may lack earlier ones, which a stream must still bring.
  batch.mutable_seals()->clear_revision();
  return absl::OkStatus();
}

absl::StatusOr<std::string> BundleWriter::Next() {
  if (const auto header = std::exchange(header_, std::nullopt)) return records_.Write(*header);
  if (has_ended_) return "";
  v1::Batch batch;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    const store::ChildStore* child = view.Find(view.store_state().name);
    if (child == nullptr || view.store_state().runs.back().id != run_) {
      return absl::UnavailableError("the store was reopened while the bundle was made");
    }
    batch.set_revision(Raw(view.store_state().revision));
    if (absl::Status filled = parts_.empty() ? AddSeals(*child, batch) : Fill(*child, batch);
        !filled.ok()) {
      view.NoteReadFailure(filled);
      return filled;
    }
    has_ended_ = parts_.empty() && seals_written_ >= child->state().seals_revision;
    if (has_ended_) PutDropped(*child, base_, batch);
  }
  v1::BundleRecord record;
  GAPLESS_ASSIGN_OR_RETURN(*record.mutable_batch(), ZstdCompress(batch.SerializeAsString()));
  std::string bytes = records_.Write(record);
  if (!has_ended_) return bytes;
  record.mutable_end();
  return bytes + records_.Write(record);
}

}  // namespace gapless::replication
