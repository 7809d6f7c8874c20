#include "common/admin/removal.h"

#include <algorithm>
#include <bit>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/admin/fields.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/query/sample_text.h"
#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"
#include "common/store/child_store.h"
#include "common/store/format/shared_records.h"
#include "common/store/samples/fingerprints.h"
#include "common/store/store.h"

namespace gapless::admin {
namespace {

constexpr int kMaxExamples = 20;

// By child.
using Deletions = std::map<std::string, Deletion, std::less<>>;

absl::StatusOr<Deletion::Selectors> MatchersOf(const v1::DeleteRequest& request) {
  if (request.child().empty() != request.all_children()) {
    return absl::InvalidArgumentError("exactly one of child and all_children is required");
  }
  if (request.match().empty()) {
    return absl::InvalidArgumentError(
        "match is required; to delete every series, give {__name__=~\".+\"}");
  }
  Deletion::Selectors selectors;
  for (const std::string& text : request.match()) {
    GAPLESS_ASSIGN_OR_RETURN(selectors.emplace_back(), ParseMatchers(text));
  }
  return selectors;
}

absl::Status CheckRoomFor(const Deletion& deletion, const store::ChildStore& child) {
  std::vector<Deletion> all = child.state().decisions.deletions;
  all.push_back(deletion);
  if (all.size() <= kMaxDeletions && store::EncodeDeletions(all).size() <= kMaxDeletionBytes) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("a child keeps at most ", kMaxDeletions, " deletions, of ", kMaxDeletionBytes,
                   " bytes in all, and ", Quoted(child.name()), " has no room for this one"));
}

// A child gets a deletion even if nothing here matches, since a peer that is away may hold more.
absl::StatusOr<Deletions> PlanDeletions(store::Store& store, const query::Query& query,
                                        const Deletion::Selectors& selectors) {
  std::random_device device;
  const uint64_t id = std::uniform_int_distribution<uint64_t>()(device);
  GAPLESS_ASSIGN_OR_RETURN(const Deletion whole, Deletion::Of(id, query.range, selectors));
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  GAPLESS_RETURN_IF_ERROR(CheckChild(view, query.child));
  const Time now = WallNow();
  Deletions deletions;
  for (const auto& [name, child] : view.children()) {
    // A deletion cannot be undone, so a mistyped year must not take what is yet to be collected.
    const Deletion deletion = whole.Until(std::max(now, child.extent().before));
    if (!query.MatchesChild(name) || deletion.range().empty()) continue;
    GAPLESS_RETURN_IF_ERROR(CheckRoomFor(deletion, child));
    deletions.emplace(name, deletion);
  }
  if (!deletions.empty()) return deletions;
  return absl::InvalidArgumentError("start is in the future, or match excludes every child");
}

absl::Status CountDeleted(store::Store& store, const query::Query& query,
                          const Deletions& deletions, v1::DeleteResponse& response,
                          const std::function<bool()>& is_cancelled) {
  absl::Status status;
  std::string last_counted;
  const auto count = [&](const store::ChildStore& child, const store::Part& part,
                         TimeRange range) -> absl::Status {
    for (DimensionMask left = query.Choose(child.name(), part); left != 0; left &= left - 1) {
      const auto dimension = static_cast<DimensionId>(std::countr_zero(left));
      GAPLESS_ASSIGN_OR_RETURN(const Fingerprint held,
                               store::FingerprintOf(child, part, range, MaskOf(dimension)));
      if (held.samples == 0) continue;
      if (std::exchange(last_counted, child.name()) != child.name()) {
        response.set_children(response.children() + 1);
      }
      response.set_series(response.series() + 1);
      response.set_samples(response.samples() + held.samples);
      if (response.examples_size() == kMaxExamples) continue;
      response.add_examples(query::SeriesPrefix(
          OutgoingLabels(part.chart().labels, part.dimensions()[dimension].labels, child.name())));
    }
    return is_cancelled() ? absl::CancelledError("nothing was deleted") : absl::OkStatus();
  };
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    using enum store::PartCursor::Step;
    const auto deletion = deletions.find(child.name());
    if (deletion == deletions.end()) return kSkipChild;
    if (part != nullptr) status = count(child, *part, deletion->second.range());
    return status.ok() ? kNext : kStop;
  };
  GAPLESS_RETURN_IF_ERROR(store::PartCursor(query.PartsWithSamples()).Walk(store, visit));
  return status;
}

}  // namespace

absl::Status Delete(runtime::StoreRunner& runner, const v1::DeleteRequest& request,
                    v1::DeleteResponse& response, const std::function<bool()>& is_cancelled) {
  store::Store& store = runner.store();
  GAPLESS_ASSIGN_OR_RETURN(const query::Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const Deletion::Selectors selectors, MatchersOf(request));
  GAPLESS_ASSIGN_OR_RETURN(const Deletions deletions, PlanDeletions(store, query, selectors));
  GAPLESS_RETURN_IF_ERROR(CountDeleted(store, query, deletions, response, is_cancelled));
  Time end;
  for (const auto& [name, deletion] : deletions) end = std::max(end, deletion.range().before);
  PutTime(end, *response.mutable_end());
  if (request.dry_run()) return absl::OkStatus();
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    for (const auto& [name, deletion] : deletions) {
      if (store::ChildStore* child = transaction.Find(name)) child->Decide({{deletion}});
    }
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  // The selectors stay out of the log, since they may name the very label that has leaked.
  LogInfo(
      "samples deleted",
      {{"child", request.child()}, {"series", response.series()}, {"samples", response.samples()}});
  return runner.housekeeper().Erase(is_cancelled);
}

absl::Status ForgetChild(store::Store& store, const replication::NodeStatus& status,
                         const v1::ForgetRequest& request, v1::ForgetResponse& response) {
  GAPLESS_RETURN_IF_ERROR(CheckChild(store, request.child()));
  GAPLESS_RETURN_IF_ERROR(
      store::ForEachPart(store, {.child = request.child()}, [&](const store::Part& part) {
        response.set_series(response.series() + part.dimensions().size());
        response.set_samples(response.samples() + part.sealed_samples() + part.head_samples());
      }));
  if (const replication::ChannelStatus* copy = status.FindChild(request.child())) {
    response.mutable_copied_by()->Add(copy->copied_by.begin(), copy->copied_by.end());
  }
  if (request.dry_run()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  GAPLESS_ASSIGN_OR_RETURN(store::ChildStore * child, FindChild(transaction, request.child()));
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  LogInfo("child forgotten", {{"child", request.child()}});
  replication::Forget(*child);
  return transaction.Commit();
}

absl::Status ForgetParent(store::Store& store, const replication::NodeStatus& status,
                          const v1::ForgetRequest& request, v1::ForgetResponse& response) {
  const std::string& parent = request.parent();
  const auto is_subscribed = [&](const replication::ChannelStatus& channel) {
    return channel.connected && channel.counters.peer == parent;
  };
  const auto is_lending = [&](const replication::SiblingStatus& sibling) {
    return sibling.connected && sibling.name == parent;
  };
  if (std::ranges::any_of(status.parents, is_subscribed) ||
      std::ranges::any_of(status.siblings, is_lending)) {
    return absl::FailedPreconditionError(Quoted(parent) + " is connected: stop it first");
  }
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  std::vector<std::string> children;
  for (const auto& [name, child] : transaction.children()) {
    if (child.state().subscribers.contains(parent) || child.state().siblings.contains(parent)) {
      children.push_back(name);
    }
  }
  if (children.empty() && !transaction.store_state().fleet_subscribers.contains(parent)) {
    return absl::NotFoundError("no parent is named " + Quoted(parent));
  }
  response.set_children(children.size());
  if (request.dry_run()) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  transaction.ForgetSubscribers([&](std::string_view subscriber) { return subscriber == parent; });
  for (const std::string& name : children) {
    replication::ForgetSibling(*transaction.Find(name), parent);
  }
  LogInfo("parent forgotten", {{"parent", parent}});
  return transaction.Commit();
}

absl::Status Retire(store::Store& store, const replication::NodeStatus& status,
                    const v1::RetireRequest& request, v1::RetireResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  GAPLESS_ASSIGN_OR_RETURN(store::ChildStore * child, FindCopy(transaction, request.child()));
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  if (const replication::ChannelStatus* copy = status.FindChild(request.child())) {
    if (copy->connected && !request.undo()) {
      return absl::FailedPreconditionError(Quoted(request.child()) +
                                           " is connected: stop it first");
    }
    response.set_pending_chart_seconds(copy->pending_seconds.value_or(0));
  }
  replication::SetRetired(*child, !request.undo(), WallNow());
  LogInfo(request.undo() ? "child no longer retired" : "child retired", {{"child", child->name()}});
  return transaction.Commit();
}

}  // namespace gapless::admin
