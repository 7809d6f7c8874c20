#include "parent-svc/forward/report.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "common/admin/fields.h"
#include "common/base/clock.h"
#include "common/metrics/metrics.h"
#include "common/query/sample_text.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

constexpr int kMaxListedRefusals = 100;
constexpr size_t kMaxListedChildren = 1000;
constexpr size_t kUsualPageSize = 1000;
constexpr size_t kMaxPageSize = 10000;
// A page holds the ledger's lock, so it ends after this many series, whether they match or not.
constexpr size_t kMaxSeriesPerPage = 20000;

// Live rows that have been under way for longer are pending.
constexpr Millis kLongestFlight = std::chrono::seconds(3);

constexpr std::array kResultNames{"taken", "refused", "retried", "probe"};

bool IsRetiredIn(const runtime::ServiceStatus& parent, std::string_view child) {
  const replication::ChannelStatus* status = parent.FindChild(child);
  return status != nullptr && status->retired;
}

// A forwarder's own completion covers only the series that the parent has heard of.
bool IsStillFetching(const runtime::ServiceStatus& parent, std::string_view child) {
  const replication::ChannelStatus* status = parent.FindChild(child);
  if (status == nullptr) return false;
  if (status->announcing) return true;
  if (status->retired) return false;
  return status->connected ? status->completion != 1 : status->pending_seconds > 0;
}

// Returns the children that have unsent samples, and no sibling that forwards them.
std::set<std::string> SummarizeSharing(const Forwarder& forwarder, v1::ForwardSharing& out) {
  const Share::Status status = forwarder.share()->status();
  out.set_identity(absl::StrFormat("%016x", forwarder.identity()));
  out.set_takeovers(status.takeovers);
  std::set<std::string> waiting;
  for (const auto& [child, is_active, sibling, unconfirmed] : status.children) {
    const bool stands_by = !sibling.empty();
    out.set_active_children(out.active_children() + (is_active ? 1 : 0));
    out.set_standby_children(out.standby_children() + (stands_by ? 1 : 0));
    out.set_undecided_children(out.undecided_children() + (is_active || stands_by ? 0 : 1));
    out.set_unconfirmed_seconds(out.unconfirmed_seconds() +
                                std::chrono::duration<double>(unconfirmed).count());
    if (!stands_by && unconfirmed > Millis(0)) waiting.insert(child);
    if ((is_active || stands_by) && out.forwarded_by().size() < kMaxListedChildren) {
      (*out.mutable_forwarded_by())[child] = is_active ? forwarder.parent_name() : sibling;
    }
  }
  return waiting;
}

// All but the lists of refusals.
void Summarize(const Forwarder& forwarder, const runtime::ServiceStatus& parent,
               const ReceiverLedger::Stats& ledger, v1::ForwardStatus& out) {
  out.set_url(forwarder.url());
  const ReceiverState::Stats receiver = forwarder.state().stats();
  out.set_fault(ledger.fault.ok() ? receiver.fault : MessageOf(ledger.fault));
  out.set_refused_samples(ledger.totals.refused_samples());
  int64_t last_loss = 0;
  for (const auto& [counts, queued_series, set_aside_samples] : ledger.children) {
    out.set_queue_size(out.queue_size() + queued_series);
    if (!IsRetiredIn(parent, counts.name())) {
      out.set_set_aside_samples(out.set_aside_samples() + set_aside_samples);
    }
    last_loss = std::max(last_loss, counts.last_loss());
  }
  if (last_loss > 0) admin::PutTime(FromUnixMillis(last_loss), *out.mutable_last_loss());

  std::set<std::string> waiting;
  if (forwarder.share() != nullptr) waiting = SummarizeSharing(forwarder, *out.mutable_sharing());

  double sum = 0;
  size_t children = 0;
  const bool hangs = receiver.live_since && MonotonicNow() > *receiver.live_since + kLongestFlight;
  bool is_complete =
      out.fault().empty() && out.queue_size() == 0 && out.set_aside_samples() == 0 && !hangs;
  for (const replication::ChannelStatus& channel : parent.forwards) {
    if (channel.counters.peer != forwarder.subscriber_name()) continue;
    ++children;
    // What the parent itself is yet to fetch of a retired child will never come.
    const bool has_ended = IsRetiredIn(parent, channel.child) && channel.connected &&
                           channel.queue_size == 0 && forwarder.AsksFor(channel.child);
    const double completion = has_ended ? 1 : channel.completion.value_or(0);
    sum += completion;
    is_complete &= completion == 1 && !waiting.contains(channel.child) &&
                   !IsStillFetching(parent, channel.child);
    out.set_queue_size(out.queue_size() + channel.queue_size);
  }
  if (children == 0) return;
  out.set_completion(
      is_complete ? 1
                  : std::min(sum / static_cast<double>(children), replication::kAlmostComplete));
}

void AddSharingMetrics(const std::string& url, const v1::ForwardSharing& sharing,
                       metrics::MetricsPage& page) {
  for (const auto& [role, children] : {std::pair("active", sharing.active_children()),
                                       std::pair("standby", sharing.standby_children()),
                                       std::pair("undecided", sharing.undecided_children())}) {
    page.Add("gapless_forward_children",
             "Children, by whether this parent or a sibling sends them.",
             {{"url", url}, {"role", role}}, children);
  }
  page.Add("gapless_forward_unconfirmed_seconds",
           "Time with samples that were left to a sibling, which has not confirmed them.",
           {{"url", url}}, sharing.unconfirmed_seconds());
  page.Add("gapless_forward_takeovers_total", "Children that were taken over from a sibling.",
           {{"url", url}}, sharing.takeovers());
}

// The fields that ForwardRefusal and ForwardGap share.
void PutSpanFields(const SeriesKey& series, const Span& span, auto& out) {
  if (!series.name.chart.empty()) out.set_series(query::SeriesPrefix(series.labels()));
  admin::PutTime(span.range.first(), *out.mutable_first_time());
  admin::PutTime(span.range.before, *out.mutable_last_time());
  out.set_samples(span.samples);
  out.set_reason(replication::PeerText(span.reason));
}

void PutGap(const std::string& url, const SeriesKey& series, const Span& span,
            v1::ForwardGap& gap) {
  PutSpanFields(series, span, gap);
  gap.set_receiver(url);
  gap.set_child(series.child);
  admin::PutTime(*span.since, *gap.mutable_since());
  if (span.is_set_aside()) {
    gap.set_state(v1::ForwardGap::STATE_SET_ASIDE);
  } else {
    gap.set_state(span.state == Span::State::kLost ? v1::ForwardGap::STATE_LOST
                                                   : v1::ForwardGap::STATE_SKIPPED);
  }
}

// Where a page starts: at the first span of the series that does not come before `span`.
struct Bookmark {
  static std::pair<Time, Time> PlaceOf(const Span& span) {
    return {span.range.after, span.range.before};
  }

  static absl::StatusOr<Bookmark> FromToken(const std::string& token) {
    std::string bytes;
    store::v1::ForwardBookmark stored;
    if (absl::WebSafeBase64Unescape(token, &bytes) && stored.ParseFromString(bytes)) {
      const auto chart = Labels::FromPacked(stored.chart());
      const auto dimension = Labels::FromPacked(stored.dimension());
      if (chart.ok() && dimension.ok()) {
        return Bookmark{stored.receiver(),
                        {stored.child(), {*chart, *dimension}},
                        {FromUnixMillis(stored.after()), FromUnixMillis(stored.before())}};
      }
    }
    return absl::InvalidArgumentError("page_token is not one that this service gave out");
  }

  std::string ToToken() const {
    store::v1::ForwardBookmark stored;
    stored.set_receiver(receiver);
    stored.set_child(series.child);
    stored.set_chart(std::string(series.name.chart.packed()));
    stored.set_dimension(std::string(series.name.dimension.packed()));
    stored.set_after(ToUnixMillis(span.first));
    stored.set_before(ToUnixMillis(span.second));
    return absl::WebSafeBase64Escape(stored.SerializeAsString());
  }

  uint32_t receiver = 0;
  SeriesKey series;
  std::pair<Time, Time> span;
};

}  // namespace

void Describe(const Forwarder& forwarder, const runtime::ServiceStatus& parent,
              v1::ForwardStatus& out) {
  ReceiverLedger::Stats ledger = forwarder.ledger().stats();
  Summarize(forwarder, parent, ledger, out);
  std::ranges::sort(ledger.children, std::greater(),
                    [](const auto& child) { return child.counts.last_refusal(); });
  for (const ReceiverLedger::ChildStats& child : ledger.children) {
    if (!child.counts.has_last_refusal() || out.last_refused().size() == kMaxListedChildren) break;
    admin::PutTime(FromUnixMillis(child.counts.last_refusal()),
                   (*out.mutable_last_refused())[child.counts.name()]);
  }
  forwarder.ledger().VisitRefused([&](const SeriesKey& series, const SeriesLedger& spans) {
    for (const Span& span : spans.Refused()) {
      if (out.refusals_size() == kMaxListedRefusals) return false;
      v1::ForwardRefusal& refusal = *out.add_refusals();
      PutSpanFields(series, span, refusal);
      refusal.set_series(replication::PeerText(refusal.series()));
    }
    return true;
  });
}

void AddMetrics(const Forwarder& forwarder, const runtime::ServiceStatus& parent,
                metrics::MetricsPage& page) {
  const ReceiverLedger::Stats ledger = forwarder.ledger().stats();
  v1::ForwardStatus status;
  Summarize(forwarder, parent, ledger, status);
  const std::string& url = forwarder.url();
  const metrics::MetricsPage::LabelList labels{{"url", url}};
  if (status.has_completion()) {
    page.Add("gapless_forward_completion_ratio",
             "How much of what this parent holds has been forwarded. 1 only when nothing is "
             "pending or set aside.",
             labels, status.completion());
  }
  page.Add("gapless_forward_queue_size", "Ranges and series that wait or are being sent.", labels,
           status.queue_size());
  page.Add("gapless_forward_up", "0 while the receiver takes nothing.", labels,
           status.fault().empty());
  page.Add("gapless_forward_refused_samples_total", "Samples that have been set aside.", labels,
           status.refused_samples());
  page.Add("gapless_forward_set_aside_samples", "Refused samples that are still being tried again.",
           labels, status.set_aside_samples());
  page.Add("gapless_forward_lost_ranges_total",
           "Spans that this parent removed before the receiver had them.", labels,
           ledger.totals.lost_ranges());
  page.Add("gapless_forward_last_loss_timestamp_seconds",
           "When this parent last removed samples that the receiver lacked, or 0.", labels,
           status.last_loss().seconds());
  if (status.has_sharing()) AddSharingMetrics(url, status.sharing(), page);
  // A child that the parent has forgotten leaves no series behind.
  for (const ReceiverLedger::ChildStats& child : ledger.children) {
    const std::string& name = child.counts.name();
    if (!child.counts.has_last_refusal() ||
        !std::ranges::binary_search(parent.children, name, {},
                                    &replication::ChannelStatus::child)) {
      continue;
    }
    page.Add("gapless_forward_last_refusal_timestamp_seconds",
             "When one of the child's samples was last set aside.", {{"url", url}, {"child", name}},
             Millis(child.counts.last_refusal()) / std::chrono::seconds(1));
  }
  const ReceiverState::Stats stats = forwarder.state().stats();
  for (size_t i = 0; i < kResultNames.size(); ++i) {
    page.Add("gapless_forward_requests_total", "Remote-write requests for samples.",
             {{"url", url}, {"result", kResultNames.at(i)}}, stats.requests.at(i));
  }
  for (const auto& [lane, name] : metrics::kLaneNames) {
    page.Add("gapless_forward_samples_total", "Samples that the receiver has taken.",
             {{"url", url}, {"path", name}}, stats.samples.at(Raw(lane)));
    page.Add("gapless_forward_max_request_samples", "The size to which requests have adapted.",
             {{"url", url}, {"path", name}}, stats.request_samples.at(Raw(lane)));
  }
}

absl::Status ListGaps(std::span<const std::unique_ptr<Forwarder>> forwarders,
                      const v1::ListForwardGapsRequest& request,
                      v1::ListForwardGapsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::Query query, admin::GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(Bookmark from, Bookmark::FromToken(request.page_token()));
  size_t room = admin::PageSize(request.page_size(), kUsualPageSize, kMaxPageSize);
  size_t bytes = 0;
  size_t visited = 0;
  for (; from.receiver < forwarders.size() && response.next_page_token().empty();
       from = {from.receiver + 1}) {
    const Forwarder& forwarder = *forwarders[from.receiver];
    const auto end_page_at = [&](const SeriesKey& series, std::pair<Time, Time> place) {
      response.set_next_page_token(Bookmark{from.receiver, series, place}.ToToken());
      return false;
    };
    const auto list = [&](const SeriesKey& series, const SeriesLedger& ledger) {
      if (!query.child.empty() && series.child != query.child) return false;
      if (++visited > kMaxSeriesPerPage) return end_page_at(series, {});
      if (!Chooses(query, series)) return true;
      std::vector<Span> spans = ledger.Spans();
      std::ranges::sort(spans, {}, Bookmark::PlaceOf);
      for (const Span& span : spans) {
        if (!span.since || !span.range.Overlaps(query.range)) continue;
        if (series == from.series && Bookmark::PlaceOf(span) < from.span) continue;
        if (room == 0 || bytes >= admin::kMaxPageBytes)
          return end_page_at(series, Bookmark::PlaceOf(span));
        --room;
        PutGap(forwarder.url(), series, span, *response.add_gaps());
        bytes += response.gaps().rbegin()->ByteSizeLong();
      }
      return true;
    };
    forwarder.ledger().Visit(std::max(from.series, SeriesKey{query.child}), list);
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
