#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/replication/protocol.h"
#include "common/store/store.h"

namespace gapless::replication {

class Session;

// By the names of a peer and a child: the hash of the deletions that the peer last said it has.
using ConfirmedDeletions = std::map<std::pair<std::string, std::string>, uint64_t>;

// Brings both sides of one stream to the same decisions about each child that they share, whichever
// way the child's data flows. A side says what it has as a hash, and sends its deletions only if
// the peer's hash is another. So a stream without decisions carries nothing.
class DecisionExchange {
 public:
  // An error says which rule the peer has broken.
  absl::Status Handle(const Session& session, const v1::Decisions& message);
  // Stages what has come. Call it apart from all other work on the store's children.
  void Apply(const Session& session, store::WriteTxn& transaction, ConfirmedDeletions& confirmed);
  // Call it after the commit.
  void Tell(Session& session, const store::ReadView& view);
  // Whether the peer has said that it has this store's latest retirement of `child`.
  bool SharesRetirement(const store::ChildStore& child) const;
  bool has_heard() const { return !talks_.empty(); }

 private:
  struct Version {
    uint64_t deletions = 0;
    Retirement retirement;

    friend bool operator==(const Version&, const Version&) = default;
  };
  struct Talk {
    std::optional<Version> heard;
    std::optional<Version> told;
    std::optional<uint64_t> sent_deletions;
    std::optional<Decisions> unapplied;
    bool has_refused = false;
  };

  void Tell(Session& session, const store::ChildStore& child);

  std::map<std::string, Talk, std::less<>> talks_;
};

}  // namespace gapless::replication
