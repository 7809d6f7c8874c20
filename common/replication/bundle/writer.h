#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/replication/bundle/framing.h"
#include "common/replication/config.h"
#include "common/replication/send/answer.h"
#include "common/store/store.h"

namespace gapless::replication {

// Makes a bundle of all that one parent is not known to have of the store's own child. It holds the
// store's lock only for one piece at a time.
class BundleWriter {
 public:
  // From now on the store keeps data for `parent`, until a receipt or a stream says that it has it.
  // `store` must outlive the writer.
  static absl::StatusOr<BundleWriter> Begin(store::Store& store, const std::string& parent,
                                            const ReplicationConfig& config, Time now);

  // The next piece of the file. Empty after the last.
  absl::StatusOr<std::string> Next();

 private:
  BundleWriter(store::Store& store, const ReplicationConfig& config)
      : store_(store),
        batch_bytes_(config.max_batch_bytes),
        block_bytes_(config.max_message_bytes / kBlocksPerMessage) {}

  absl::StatusOr<Time> StartOf(const store::ChildStore& child, const store::Part& part) const;
  absl::Status Fill(const store::ChildStore& child, v1::Batch& batch);
  absl::Status AddSeals(const store::ChildStore& child, v1::Batch& batch);

  store::Store& store_;
  const size_t batch_bytes_;
  const size_t block_bytes_;
  RecordWriter records_;
  std::optional<v1::BundleRecord> header_;  // Until it is written.
  RunId run_{};
  // The parent has all up to here, and has heard of every change up to this revision.
  Time needs_after_;
  Revision base_{};
  store::PartSet parts_;       // Yet to be done.
  std::optional<Time> after_;  // How far the first of them is.
  Revision seals_written_{};
  bool has_ended_ = false;
};

}  // namespace gapless::replication
