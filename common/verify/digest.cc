#include "common/verify/digest.h"

#include <algorithm>
#include <map>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/query/scan.h"
#include "common/seals/tally.h"

namespace gapless::verify {
namespace {

using Request = v1::DigestRequest;

struct Sum {
  void Add(uint64_t series, Point point) {
    ++samples;
    hash += seals::HashOfSample(series, point);
    range = range.Hull(TimeRange::Closed(point.time, point.time));
  }

  void Put(v1::DigestReply::Digest& digest) const {
    if (samples == 0) return;
    digest.set_samples(samples);
    digest.set_hash(hash);
    replication::PutSpan(range, *digest.mutable_span());
  }

  uint64_t samples = 0;
  uint64_t hash = 0;
  TimeRange range;
};

class Digester {
 public:
  Digester(const Request& request, TimeRange range)
      : request_(request),
        range_(range),
        slices_(std::clamp<size_t>(request.slices(), 1, kMaxDigestSlices)),
        slice_length_(SliceLength(range, slices_.size())) {}

  bool Wants(const Labels& chart) const {
    const std::string_view key = chart.packed();
    return key >= request_.from_chart() &&
           (request_.to_chart().empty() || key < request_.to_chart()) &&
           (request_.metric().empty() || chart.Get(kNameLabel) == request_.metric()) &&
           (!cut_at_ || key < *cut_at_);
  }

  bool is_done() const { return reply_.is_partial(); }

  void Add(const query::PartRows& rows) {
    if (!Wants(rows.names->labels)) return;
    Sum* chart = request_.detail() == Request::DETAIL_CHARTS ? SumOf(rows.names->labels) : nullptr;
    for (const auto& [dimension, points, payloads] : rows.columns) {
      const uint64_t series =
          seals::HashOfSeries(rows.names->labels, rows.names->dimensions[dimension]);
      if (series % std::max(request_.series_divisor(), 1U) != request_.series_remainder()) continue;
      for (const Point point : points) {
        if (request_.detail() == Request::DETAIL_SLICES) {
          slices_[(point.time - range_.first()) / slice_length_].Add(series, point);
        } else if (request_.detail() == Request::DETAIL_SAMPLES) {
          List(series, point);
        } else if (chart != nullptr) {
          chart->Add(series, point);
        }
      }
    }
  }

  v1::DigestReply Finish() && {
    if (request_.detail() == Request::DETAIL_SLICES) {
      for (const Sum& sum : slices_) sum.Put(*reply_.add_digests());
    }
    for (const auto& [key, sum] : charts_) {
      v1::DigestReply::Digest& digest = *reply_.add_digests();
      digest.set_chart(key);
      sum.Put(digest);
    }
    if (cut_at_) reply_.set_is_partial(true);
    return std::move(reply_);
  }

 private:
  // Keeps the first charts by their labels, so that a list that is cut short can be continued.
  Sum* SumOf(const Labels& chart) {
    if (charts_.try_emplace(std::string(chart.packed())).second)
      chart_bytes_ += chart.packed().size();
    while (chart_bytes_ > kMaxDigestChartBytes && charts_.size() > 1) {
      cut_at_ = std::move(charts_.extract(std::prev(charts_.end())).key());
      chart_bytes_ -= cut_at_->size();
    }
    const auto it = charts_.find(std::string(chart.packed()));
    return it == charts_.end() ? nullptr : &it->second;
  }

  void List(uint64_t series, Point point) {
    if (reply_.series_size() == kMaxDigestSamples) return reply_.set_is_partial(true);
    reply_.add_series(series);
    reply_.add_times((point.time - range_.after).count());
    reply_.add_values(point.bits);
  }

  const Request& request_;
  const TimeRange range_;
  std::vector<Sum> slices_;
  const Millis slice_length_;
  std::map<std::string, Sum> charts_;
  size_t chart_bytes_ = 0;
  std::optional<std::string> cut_at_;
  v1::DigestReply reply_;
};

// Only a removal by --retention or --max-disk counts. Both take the oldest of all charts alike.
bool IsRemoval(GapReason reason) {
  return reason == GapReason::kExpired || reason == GapReason::kEvicted;
}

}  // namespace

std::vector<Selector> SelectorsOf(const std::string& metric, const std::string& chart) {
  std::vector<Matcher> matchers;
  if (!metric.empty()) matchers.push_back({.name = std::string(kNameLabel), .value = metric});
  const Labels labels = Labels::FromPacked(chart).value_or(Labels());
  for (const Label label : labels) {
    matchers.push_back({.name = std::string(label.name), .value = std::string(label.value)});
  }
  return {Selector::From(matchers).value_or(Selector())};
}

Millis SliceLength(TimeRange range, size_t slices) {
  const auto count = static_cast<int64_t>(slices);
  return std::max((range.length() + Millis(count - 1)) / count, Millis(1));
}

absl::StatusOr<v1::DigestReply> Digest(store::Store& store, const Request& request,
                                       const std::function<bool()>& is_cancelled) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, replication::GetSpan(request.span()));
  Digester digester(request, range);
  if (request.detail() != Request::DETAIL_UNSPECIFIED && !request.child().empty()) {
    const bool is_one_chart = request.to_chart() == request.from_chart() + '\0';
    query::Scan scan(
        store,
        {.child = request.child(),
         .selectors = SelectorsOf(request.metric(), is_one_chart ? request.from_chart() : ""),
         .range = range,
         .chart_filter = [&](const Labels& chart) { return digester.Wants(chart); }});
    while (!digester.is_done()) {
      if (is_cancelled()) return absl::CancelledError("the comparison was cancelled");
      GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
      if (!rows) break;
      digester.Add(*rows);
    }
  }
  v1::DigestReply reply = std::move(digester).Finish();

  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* child = view.Find(request.child());
  if (child == nullptr) return absl::NotFoundError("no child is named " + Quoted(request.child()));
  const store::Summary parts = child->catalog().Summarize();
  const Time held_after = parts.held.empty() ? kAllTime.before : parts.held.after;
  Time removed_until = parts.removed_until;
  for (const auto& [span, dropped] : child->state().dropped) {
    if (IsRemoval(dropped.reason)) removed_until = std::max(removed_until, span.before);
  }
  reply.set_revision(Raw(child->last_change()));
  reply.set_newest(ToUnixMillis(child->extent().before));
  reply.set_removed_until(ToUnixMillis(removed_until));
  reply.set_held_after(ToUnixMillis(held_after));
  return reply;
}

}  // namespace gapless::verify
