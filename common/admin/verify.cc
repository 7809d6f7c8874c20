#include "common/admin/verify.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/admin/fields.h"
#include "common/base/text.h"
#include "common/replication/upstream.h"
#include "common/verify/verification.h"

namespace gapless::admin {
namespace {

constexpr size_t kMaxVerifiedChildrenListed = 1000;
constexpr size_t kUncomparedPerChild = 4;

void AddCounts(const verify::DifferenceCounts& counts, auto& out) {
  out.set_missing(out.missing() + counts.missing);
  out.set_conflicting(out.conflicting() + counts.conflicting);
  out.set_extra(out.extra() + counts.extra);
  out.set_lost(out.lost() + counts.lost);
}

void AddTotals(const verify::Verification& result, v1::VerifyResponse& response) {
  AddCounts(result.total, response);
  response.set_samples(response.samples() + result.samples);
  response.set_sealed_samples(response.sealed_samples() + result.sealed_samples);
  response.set_corrected(response.corrected() + result.corrected);
  response.set_bytes_exchanged(response.bytes_exchanged() + result.bytes_exchanged);
}

void PutVerdict(const verify::Verification& result, size_t max_uncompared, auto& out) {
  out.set_identical(result.is_identical);
  if (!result.range.empty()) {
    PutTime(result.range.after, *out.mutable_after());
    PutTime(result.range.before, *out.mutable_before());
  }
  const std::span uncompared(result.uncompared);
  for (const auto& [span, reason] : uncompared.last(std::min(uncompared.size(), max_uncompared))) {
    v1::VerifyResponse::Uncompared& entry = *out.add_uncompared();
    if (span.after != kAllTime.after) PutTime(span.after, *entry.mutable_after());
    if (span.before != kAllTime.before) PutTime(span.before, *entry.mutable_before());
    entry.set_reason(std::string(reason));
  }
}

// A copy that equals that of a parent in between is whole only as far as that one is.
absl::Status DoubtRelayed(const VerifyContext& context, const std::string& name, TimeRange range,
                          verify::Verification& result) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, context.store.Read());
  const store::ChildStore* child = view.Find(name);
  std::optional<replication::Presence> presence = context.board.Of(name);
  if (child == nullptr || !presence || replication::UpstreamOf(*child).path.size() < 2)
    return absl::OkStatus();
  if (replication::IsRetired(*child) && !presence->is_announcing) presence->heard_until.reset();
  Time whole_until = presence->known_until();
  if (const store::Summary parts = child->catalog().Summarize(); parts.waits_for_source)
    whole_until = std::min(whole_until, parts.pending_after);
  if (const TimeRange lacking = range.Intersect({whole_until, kAllTime.before}); !lacking.empty()) {
    result.uncompared.push_back({lacking, "a parent in between may lack samples there"});
    result.is_identical = false;
  }
  return absl::OkStatus();
}

using VerifyOne = std::function<absl::StatusOr<verify::Verification>(const std::string& child)>;

absl::Status VerifyChild(store::Store& store, const VerifyOne& verify_one, const std::string& child,
                         v1::VerifyResponse& response) {
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
    GAPLESS_RETURN_IF_ERROR(FindCopy(transaction, child).status());
  }
  GAPLESS_ASSIGN_OR_RETURN(const verify::Verification result, verify_one(child));
  AddTotals(result, response);
  PutVerdict(result, verify::kMaxListedUncompared, response);
  for (const verify::Difference& difference : result.differences) {
    v1::VerifyResponse::Difference& out = *response.add_differences();
    if (!difference.chart.empty()) out.set_chart(ChartSelector(difference.chart));
    PutTime(difference.range.after, *out.mutable_after());
    PutTime(difference.range.before, *out.mutable_before());
    AddCounts(difference.counts, out);
    out.set_by_seal(difference.is_by_seal);
  }
  return absl::OkStatus();
}

void KeepWorst(std::vector<v1::VerifyResponse::Child>& children) {
  std::ranges::stable_sort(children, {}, [](const v1::VerifyResponse::Child& child) {
    return std::pair(child.missing() + child.conflicting() == 0, child.identical());
  });
  children.resize(std::min(children.size(), kMaxVerifiedChildrenListed));
}

absl::Status VerifyFleet(store::Store& store, const VerifyOne& verify_one,
                         const std::string& metric, v1::VerifyResponse& response) {
  std::vector<std::string> names;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    for (const auto& [name, child] : view.children()) {
      const auto& upstream = child.state().upstream;
      if (upstream && !upstream->forgotten) names.push_back(name);
    }
  }
  std::vector<v1::VerifyResponse::Child> children;
  for (const std::string& name : names) {
    const absl::StatusOr<verify::Verification> result = verify_one(name);
    if (absl::IsCancelled(result.status())) return result.status();
    // It has no such metric, or has been removed meanwhile.
    if (absl::IsNotFound(result.status())) continue;
    if (children.size() == 2 * kMaxVerifiedChildrenListed) KeepWorst(children);
    v1::VerifyResponse::Child& out = children.emplace_back();
    out.set_child(name);
    out.set_identical(false);
    response.set_child_count(response.child_count() + 1);
    if (!result.ok()) {
      out.set_error(replication::PeerText(MessageOf(result.status())));
      continue;
    }
    AddTotals(*result, response);
    AddCounts(result->total, out);
    out.set_samples(result->samples);
    out.set_sealed_samples(result->sealed_samples);
    PutVerdict(*result, kUncomparedPerChild, out);
    if (out.identical()) response.set_identical_child_count(response.identical_child_count() + 1);
  }
  if (children.empty() && !metric.empty()) {
    return absl::NotFoundError("no child has a chart named " + Quoted(metric));
  }
  KeepWorst(children);
  response.mutable_children()->Add(children.begin(), children.end());
  response.set_identical(!children.empty() &&
                         response.identical_child_count() == response.child_count());
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const VerifyContext& context, const v1::VerifyRequest& request,
                    v1::VerifyResponse& response, const std::function<bool()>& is_cancelled) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetRange(request));
  const bool is_fleet = request.child().empty();
  using enum verify::SealUse;
  const verify::SealUse seal_use = is_fleet ? kFirst : kFallback;
  const auto verify_one = [&](const std::string& child) {
    absl::StatusOr<verify::Verification> result = verify::Verify(
        context.store, context.peers, {.child = child, .metric = request.chart(), .range = range},
        {.repair = request.repair(), .retention = context.retention, .is_cancelled = is_cancelled},
        context.keeps_samples ? seal_use : kNone);
    const absl::Status doubted =
        result.ok() ? DoubtRelayed(context, child, range, *result) : result.status();
    return doubted.ok() ? std::move(result) : doubted;
  };
  return is_fleet ? VerifyFleet(context.store, verify_one, request.chart(), response)
                  : VerifyChild(context.store, verify_one, request.child(), response);
}

}  // namespace gapless::admin
