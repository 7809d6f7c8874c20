#include "common/store/block_survey.h"

#include <algorithm>
#include <ranges>

#include "common/model/status.h"

namespace gapless {
namespace {

// The times at which a block of the chart would have its key in `hole`.
TimeRange LastTimesIn(const KeyRange& hole, SourceId source, ChartId chart) {
  const auto last_time_below = [&](const std::string& key) {
    const auto times =
        std::views::iota(ToUnixMillis(kAllTime.first()), ToUnixMillis(kAllTime.before) + 1);
    const auto first_other = std::ranges::partition_point(times, [&](int64_t millis) {
      return BlockKey{source, chart, FromUnixMillis(millis)}.Encode() < key;
    });
    return kAllTime.after + Millis(first_other - times.begin());
  };
  return {last_time_below(hole.begin), last_time_below(hole.end)};
}

class Surveyor {
 public:
  Surveyor(Staging& staging, const Sources& sources, std::map<SourceId, Casualties>& casualties,
           const Damage& damage)
      : staging_(staging),
        casualties_(casualties),
        damage_(damage),
        state_is_damaged_(damage.Touches(Table::kState)) {
    for (const auto& [name, source] : sources) {
      for (const auto& [id, chart] : source->catalog().charts()) Expect(*source, *chart);
    }
  }

  absl::StatusOr<BlockSurvey> Run(KeyValue::Cursor& cursor) && {
    for (cursor.Seek(""); cursor.Valid(); cursor.Next()) Take(cursor.key(), cursor.value());
    GAPLESS_RETURN_IF_ERROR(cursor.status());
    return std::move(*this).Finish();
  }

  absl::StatusOr<BlockSurvey> RunOnHoles(KeyValue::Cursor& cursor) && {
    std::erase_if(trails_, [](const auto& entry) {
      return std::ranges::all_of(entry.second.survivors.doubtful, &TimeRange::empty);
    });
    for (auto& [id, trail] : trails_) {
      // Counting all of a chart's samples shows whether it has lost any. That is worth only so much
      // time at the store's lock. Past it, each silence in a hole counts as a loss.
      TimeRange range = trail.chart->sealed;
      trail.is_counted = read_bytes_ < kMaxCountedBytes;
      if (!trail.is_counted) {
        range = {};
        for (const TimeRange doubtful : trail.survivors.doubtful) range = range.Hull(doubtful);
      }
      GAPLESS_RETURN_IF_ERROR(TakeChart(cursor, id.first, id.second, range));
    }
    return std::move(*this).Finish();
  }

 private:
  static constexpr uint64_t kMaxCountedBytes = uint64_t{32} << 20;

  BlockSurvey Finish() && {
    EndGroup();
    for (auto& [id, trail] : trails_) {
      NoteGap(trail, trail.chart->sealed.before);
      if (!trail.is_counted) {
        trail.survivors.samples = std::max(trail.survivors.samples, trail.chart->sealed_samples);
      } else if (trail.survivors.samples == trail.chart->sealed_samples && !trail.has_nameless) {
        trail.survivors.missing.clear();
        trail.survivors.doubtful.clear();
      }
      result_.charts[id] = std::move(trail.survivors);
    }
    return std::move(result_);
  }

  // Takes the chart's blocks in each bucket that overlaps `range`.
  absl::Status TakeChart(KeyValue::Cursor& cursor, SourceId source, ChartId chart,
                         TimeRange range) {
    for (TimeRange bucket = BucketOf(range.first()); bucket.after < range.before;) {
      std::optional<BlockKey> key;
      for (cursor.Seek(BlockKey{source, chart, bucket.first()}.Encode()); cursor.Valid();
           cursor.Next()) {
        key = BlockKey::Decode(cursor.key());
        if (!key || key->source != source || key->chart != chart || !bucket.Contains(key->last))
          break;
        read_bytes_ += cursor.value().size();
        Take(cursor.key(), cursor.value());
      }
      if (!cursor.Valid() || !key || key->source != source) break;
      bucket = BucketOf(std::max(key->last, bucket.before + Millis(1)));
    }
    return cursor.status();
  }

  // Follows one chart's blocks, which come in order of time.
  struct Trail {
    Source* source = nullptr;
    Chart* chart = nullptr;
    Time reached;
    bool has_nameless = false;
    bool is_counted = true;  // All of its blocks are read.
    Survivors survivors;
  };

  void Expect(Source& source, Chart& chart) {
    Trail& trail = trails_[{source.id(), chart.id}] = {&source, &chart, chart.sealed.after};
    for (const KeyRange& hole : damage_.holes) {
      if (hole.Overlaps(BlockKey::All(source.id()))) {
        Suspect(trail, LastTimesIn(hole, source.id(), chart.id));
      }
    }
  }

  static void Suspect(Trail& trail, TimeRange last_times) {
    if (last_times.empty()) return;
    trail.survivors.doubtful.push_back(
        trail.chart->sealed.Intersect({BucketOf(last_times.first()).after, last_times.before}));
  }

  void Take(std::string_view encoded_key, std::string_view bytes) {
    const auto key = BlockKey::Decode(encoded_key);
    if (key && key->source == kNameplates) return;
    if (!key || !Keep(*key, bytes)) staging_.Delete(Table::kBlocks, std::string(encoded_key));
  }

  bool Keep(const BlockKey& key, std::string_view bytes) {
    ChartId& next_id = result_.next_chart_ids[key.source];
    next_id = std::max(next_id, ChartId{Raw(key.chart) + 1});
    const auto header = ReadBlockHeader(bytes);
    const auto it = trails_.find({key.source, key.chart});
    if (it == trails_.end()) {
      if (state_is_damaged_ && header.ok()) NoteNameless(key.source, header->range);
      return false;
    }
    Trail& trail = it->second;
    if (&trail != group_trail_ || BucketOf(key.last) != group_bucket_) EndGroup();
    group_trail_ = &trail;
    group_bucket_ = BucketOf(key.last);
    if (!header.ok() || header->range.before != key.last || !ValidateBlock(bytes).ok()) {
      Suspect(trail, TimeRange::Closed(key.last, key.last));
      return false;
    }
    // It was evicted, and its deletion was lost.
    if (!state_is_damaged_ && !header->range.Overlaps(trail.chart->sealed)) return false;
    group_.push_back({*header, std::string(bytes)});
    return true;
  }

  void NoteNameless(SourceId source, TimeRange range) {
    TimeRange& nameless = casualties_[source].nameless;
    nameless = nameless.Hull(range);
  }

  // A group is the blocks of one chart in one bucket.
  void EndGroup() {
    if (group_.empty()) return;
    Trail& trail = *group_trail_;
    std::vector<Block> blocks = std::exchange(group_, {});
    const auto overlap = [](const Block& a, const Block& b) {
      return b.header.range.after < a.header.range.before;
    };
    const auto has_nameless = [&](const Block& block) {
      return (block.header.dimensions & ~trail.chart->all_dimensions()) != 0;
    };
    if (std::ranges::adjacent_find(blocks, overlap) != blocks.end() ||
        std::ranges::any_of(blocks, has_nameless)) {
      for (const Block& block : blocks) {
        if (!has_nameless(block)) continue;
        trail.has_nameless = true;
        trail.survivors.missing.push_back(block.header.range);
        NoteNameless(trail.source->id(), block.header.range);
      }
      blocks = Rewrite(trail, blocks);
    }
    for (const Block& block : blocks) {
      NoteGap(trail, block.header.range.after);
      trail.reached = std::max(trail.reached, block.header.range.before);
      trail.survivors.samples += block.header.samples;
      trail.survivors.hull = trail.survivors.hull.Hull(block.header.range);
    }
  }

  // A sample never changes, so the union of a block's versions is right.
  std::vector<Block> Rewrite(const Trail& trail, const std::vector<Block>& old) {
    const auto key_of = [&](const Block& block) {
      return BlockKey{trail.source->id(), trail.chart->id, block.header.range.before}.Encode();
    };
    Columns all;
    for (const Block& block : old) {
      all = Merge(DecodeBlock(block.bytes, trail.chart->all_dimensions()).value(), std::move(all));
      staging_.Delete(Table::kBlocks, key_of(block));
    }
    std::vector<Block> blocks = EncodeBlocks(all);
    for (const Block& block : blocks) staging_.Put(Table::kBlocks, key_of(block), block.bytes);
    return blocks;
  }

  void NoteGap(Trail& trail, Time until) const {
    const TimeRange gap{trail.reached, until};
    std::vector<TimeRange>& missing = trail.survivors.missing;
    // The chart's state may be older than an eviction.
    if (state_is_damaged_ && trail.survivors.hull.empty()) {
      missing.push_back(gap.Intersect(trail.chart->sealed));
    }
    for (const TimeRange suspect : trail.survivors.doubtful) {
      if (suspect.Overlaps(gap)) missing.push_back(suspect.Intersect(gap));
    }
  }

  Staging& staging_;
  std::map<SourceId, Casualties>& casualties_;
  const Damage& damage_;
  const bool state_is_damaged_;
  std::map<std::pair<SourceId, ChartId>, Trail> trails_;
  std::vector<Block> group_;
  Trail* group_trail_ = nullptr;
  TimeRange group_bucket_;
  uint64_t read_bytes_ = 0;
  BlockSurvey result_;
};

}  // namespace

absl::StatusOr<BlockSurvey> SurveyBlocks(KeyValue& tables, Staging& staging, Wreck& wreck,
                                         const Damage& damage) {
  return Surveyor(staging, wreck.sources, wreck.casualties, damage)
      .Run(*tables.NewCursor(Table::kBlocks));
}

absl::StatusOr<BlockSurvey> SurveyHoles(KeyValue& tables, Staging& staging, const Sources& sources,
                                        const Damage& damage) {
  std::map<SourceId, Casualties> none;
  return Surveyor(staging, sources, none, damage).RunOnHoles(*tables.NewCursor(Table::kBlocks));
}

}  // namespace gapless
