#include "common/store/evict.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/model/status.h"
#include "common/store/seal.h"

namespace gapless {
namespace {

// What one call may seal and rewrite. The bytes lie on the disk twice until they are reclaimed.
constexpr size_t kMaxEncodedSamples = size_t{1} << 20;
constexpr size_t kMaxPutBytes = size_t{512} * 1024;

// Roughly, in memory.
size_t DefinitionBytes(const Chart& chart) {
  constexpr size_t kBytesPerSeries = 192;
  size_t bytes = chart.family->labels.packed().size() + chart.family->metadata.help.size();
  for (const Dimension& dimension : chart.dimensions) {
    bytes += kBytesPerSeries + dimension.labels.packed().size();
  }
  return bytes;
}

// Takes the newest charts out of `ended`, up to `bytes`.
void SpareNewest(std::vector<Chart*>& ended, size_t bytes) {
  std::ranges::stable_sort(ended, {}, [](const Chart* chart) { return chart->extent.before; });
  while (!ended.empty() && DefinitionBytes(*ended.back()) <= bytes) {
    bytes -= DefinitionBytes(*ended.back());
    ended.pop_back();
  }
}

class Evictor {
 public:
  Evictor(Source& source, Time until, GapReason reason, ChartId resume)
      : source_(source),
        staging_(source.journal().staging),
        until_(until),
        reason_(reason),
        put_bytes_limit_(staging_.put_bytes() + kMaxPutBytes),
        result_{.resume = resume} {}

  absl::StatusOr<Eviction> Run(EvictionLimits limits) && {
    for (const auto& [id, chart] : source_.catalog().charts()) {
      if (!chart->head.Overlaps(doomed())) continue;
      if (HasEncodedEnough()) return result_;
      encoded_samples_ += chart->head_samples;
      result_.resume = std::min(result_.resume, id);
      GAPLESS_RETURN_IF_ERROR(SealChart(source_, *chart));
    }
    GAPLESS_RETURN_IF_ERROR(RemoveBlocks(limits.blocks));
    for (const auto& [id, last] : last_removed_) {
      if (Chart* chart = source_.catalog().Find(id)) Record(*chart, last);
    }
    // So a reader that hears of the loss can tell if a backup from before it is restored.
    if (!last_removed_.empty()) source_.journal().Advance();
    if (result_.is_done) SweepCharts(limits.emptied_chart_bytes);
    return result_;
  }

 private:
  TimeRange doomed() const { return {kAllTime.after, until_}; }

  bool HasEncodedEnough() const {
    return encoded_samples_ >= kMaxEncodedSamples || staging_.put_bytes() >= put_bytes_limit_;
  }

  absl::Status RemoveBlocks(size_t max_blocks) {
    std::string whole_buckets_end;
    std::string next = BlockKey::All(source_.id()).begin;
    for (size_t removed = 0; removed < max_blocks && !HasEncodedEnough();) {
      GAPLESS_ASSIGN_OR_RETURN(const auto entry, staging_.SeekBlock(next));
      const auto key = entry ? BlockKey::Decode(entry->key) : std::nullopt;
      if (!key || key->source != source_.id() || BucketOf(key->last).after >= until_) {
        result_.is_done = true;
        break;
      }
      const TimeRange bucket = BucketOf(key->last);
      const bool is_whole = bucket.before <= until_;
      if (!is_whole && key->chart < result_.resume) {
        next = BlockKey{key->source, result_.resume, bucket.first()}.Encode();
        continue;
      }
      if (!is_whole) result_.resume = key->chart;
      GAPLESS_ASSIGN_OR_RETURN(const BlockHeader header, ReadBlockHeader(entry->value));
      if (header.range.after >= until_) {
        result_.resume = ChartId{Raw(key->chart) + 1};
        next = BlockKey{key->source, result_.resume, bucket.first()}.Encode();
        continue;
      }

      ++removed;
      next = std::string(entry->key) + '\0';
      if (result_.keys.empty()) result_.keys.begin = entry->key;
      result_.keys.end = next;
      result_.bytes += entry->key.size() + entry->value.size();
      result_.samples += header.samples;
      if (Chart* chart = source_.catalog().Find(key->chart)) {
        chart->sealed_samples -= header.samples;
      }
      Time& last_removed = last_removed_[key->chart];
      last_removed = key->last;
      if (is_whole) {
        whole_buckets_end = next;
      } else if (key->last <= until_) {
        staging_.Delete(Table::kBlocks, key->Encode());
      } else {
        encoded_samples_ += header.samples;
        GAPLESS_ASSIGN_OR_RETURN(last_removed, Trim(*key, entry->value));
      }
    }
    if (!whole_buckets_end.empty()) {
      staging_.DeleteRange({Table::kBlocks, result_.keys.begin, whole_buckets_end});
    }
    return absl::OkStatus();
  }

  // Rewrites a block without its doomed samples, and returns the time of the last of them.
  absl::StatusOr<Time> Trim(const BlockKey& key, std::string_view bytes) {
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, DecodeBlock(bytes));
    staging_.Delete(Table::kBlocks, key.Encode());
    if (Chart* chart = source_.catalog().Find(key.chart)) {
      for (Block& block : EncodeBlocks(Slice(columns, {until_, kAllTime.before}))) {
        result_.bytes -= std::min(result_.bytes, block.bytes.size());
        result_.samples -= block.header.samples;
        source_.blocks(*chart).Put(std::move(block));
      }
    }
    return RangeOf(Slice(columns, doomed())).before;
  }

  // Readers are not told: one that lacks the span learns of the loss when it asks for it.
  void Record(Chart& chart, Time last_removed) {
    // Expiry also ends the interest in older gaps.
    const Time after = reason_ == GapReason::kExpired ? chart.extent.after : chart.sealed.after;
    chart.sealed.after = std::max(chart.sealed.after, last_removed);
    Ledger ledger = chart.ledger();
    ledger.Remove({after, last_removed}, reason_);
    const bool was_pending = chart.ledger().PendingLength() != ledger.PendingLength();
    source_.SetLedger(chart, std::move(ledger));
    if (was_pending) source_.Touch(chart, {after, last_removed});
  }

  void SweepCharts(size_t spared_bytes) {
    std::vector<Chart*> ended;
    for (const auto& [id, chart] : source_.catalog().charts()) {
      if (!chart->extent.empty() && chart->extent.before <= until_) ended.push_back(chart);
    }
    if (reason_ == GapReason::kEvicted) SpareNewest(ended, spared_bytes);
    for (Chart* chart : ended) source_.DropChart(*chart, reason_);
    for (Chart* chart : source_.PendingCharts()) {
      source_.EditLedger(*chart, chart->extent.Intersect(doomed()),
                         [&](Ledger& ledger) { ledger.GiveUp(doomed(), GapReason::kTooOld); });
    }
    reason_ == GapReason::kEvicted ? RaiseFloor() : ExpireDropped();
  }

  void RaiseFloor() {
    // Samples from a clock that was far ahead must not make the present too old.
    const Time now = source_.journal().retention_time;
    const Time floor = now == Time() ? until_ : std::min(until_, now);
    if (floor <= source_.state().evicted_until) return;
    SourceState& state = source_.EditState();
    const Time old_floor = std::exchange(state.evicted_until, floor);
    for (auto& [name, reader] : state.readers) {
      const TimeRange needed{std::max(old_floor, reader.needs_after), floor};
      if (needed.empty()) continue;
      reader.evicted = reader.evicted.before == needed.after ? reader.evicted.Hull(needed) : needed;
    }
  }

  void ExpireDropped() {
    for (const auto& [range, dropped] : source_.state().dropped.Within(doomed())) {
      if (dropped.reason == reason_) continue;
      source_.EditState().dropped.Set(range, {reason_, dropped.revision});
    }
  }

  Source& source_;
  Staging& staging_;
  const Time until_;
  const GapReason reason_;
  const uint64_t put_bytes_limit_;
  size_t encoded_samples_ = 0;
  absl::btree_map<ChartId, Time> last_removed_;
  Eviction result_;
};

}  // namespace

absl::StatusOr<Eviction> Evict(Source& source, Time until, GapReason reason, EvictionLimits limits,
                               ChartId resume) {
  return Evictor(source, until, reason, resume).Run(limits);
}

}  // namespace gapless
