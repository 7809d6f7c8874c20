#include "common/store/repair/block_survey.h"

#include <algorithm>
#include <ranges>

#include "common/base/status.h"

namespace gapless::store {
namespace {

// The times at which a block of the part would have its key in `hole`.
TimeRange LastTimesIn(const tables::KeyRange& hole, ChildId child, PartId part) {
  const auto last_time_below = [&](const std::string& key) {
    const auto times =
        std::views::iota(ToUnixMillis(kAllTime.first()), ToUnixMillis(kAllTime.before) + 1);
    const auto first_other = std::ranges::partition_point(times, [&](int64_t millis) {
      return BlockKey{child, part, FromUnixMillis(millis)}.Encode() < key;
    });
    return kAllTime.after + Millis(first_other - times.begin());
  };
  return {last_time_below(hole.begin), last_time_below(hole.end)};
}

class Surveyor {
 public:
  Surveyor(tables::WriteBuffer& buffer, const ChildStores& children,
           std::map<ChildId, LoadLosses>& losses, const tables::Damage& damage)
      : buffer_(buffer),
        losses_(losses),
        damage_(damage),
        state_is_damaged_(damage.Touches(tables::Table::kState)) {
    for (const auto& [name, child] : children) {
      for (const auto& [id, part] : child.catalog().parts()) Expect(child, *part);
    }
  }

  absl::StatusOr<BlockSurvey> Run(tables::Tables::Cursor& cursor) && {
    for (cursor.Seek(""); cursor.Valid(); cursor.Next()) Check(cursor.key(), cursor.value());
    GAPLESS_RETURN_IF_ERROR(cursor.status());
    return std::move(*this).Finish();
  }

  absl::StatusOr<BlockSurvey> RunOnHoles(tables::Tables::Cursor& cursor) && {
    std::erase_if(trails_, [](const auto& entry) {
      return std::ranges::all_of(entry.second.intact.missing, &TimeRange::empty);
    });
    for (auto& [id, trail] : trails_) {
      // Counting all of a part's samples shows whether it has lost any. That is worth only so much
      // time at the store's lock. Past it, whatever a hole may have held counts as lost.
      TimeRange range = trail.part->sealed();
      trail.is_counted = read_bytes_ < kMaxCountedBytes;
      if (!trail.is_counted) {
        range = {};
        for (const TimeRange missing : trail.intact.missing) range = range.Hull(missing);
      }
      GAPLESS_RETURN_IF_ERROR(CheckPart(cursor, id.first, id.second, range));
    }
    return std::move(*this).Finish();
  }

 private:
  static constexpr uint64_t kMaxCountedBytes = uint64_t{32} << 20;

  BlockSurvey Finish() && {
    EndGroup();
    for (auto& [id, trail] : trails_) {
      // The part's record may be older than an eviction, whose span it then does not list.
      if (state_is_damaged_) {
        const TimeRange sealed = trail.part->sealed();
        const TimeRange hull = trail.intact.hull;
        trail.intact.missing.push_back(hull.empty() ? sealed
                                                    : sealed.Intersect({sealed.after, hull.after}));
      }
      if (!trail.is_counted) {
        trail.intact.samples = std::max(trail.intact.samples, trail.part->sealed_samples());
      } else if (trail.intact.samples == trail.part->sealed_samples() && !trail.has_nameless) {
        trail.intact.missing.clear();
      }
      result_.parts[id] = std::move(trail.intact);
    }
    return std::move(result_);
  }

  // Checks the part's blocks in each bucket that overlaps `range`.
  absl::Status CheckPart(tables::Tables::Cursor& cursor, ChildId child, PartId part,
                         TimeRange range) {
    for (TimeRange bucket = BucketOf(range.first()); bucket.after < range.before;) {
      std::optional<BlockKey> key;
      for (cursor.Seek(BlockKey{child, part, bucket.first()}.Encode()); cursor.Valid();
           cursor.Next()) {
        key = BlockKey::Decode(cursor.key());
        if (!key || key->child != child || key->part != part || !bucket.Contains(key->last)) break;
        read_bytes_ += cursor.value().size();
        Check(cursor.key(), cursor.value());
      }
      if (!cursor.Valid() || !key || key->child != child) break;
      bucket = BucketOf(std::max(key->last, bucket.before + Millis(1)));
    }
    return cursor.status();
  }

  // Follows one part's blocks, which come in order of time.
  struct Trail {
    const ChildStore* child = nullptr;
    const Part* part = nullptr;
    bool has_nameless = false;
    bool is_counted = true;  // All of its blocks are read.
    IntactBlocks intact;
  };

  void Expect(const ChildStore& child, const Part& part) {
    Trail& trail = trails_[{child.id(), part.id()}] = {&child, &part};
    for (const tables::KeyRange& hole : damage_.holes) {
      if (hole.Overlaps(BlockKey::All(child.id()))) {
        Suspect(trail, LastTimesIn(hole, child.id(), part.id()));
      }
    }
  }

  // A block whose last sample lies in `last_times` may be lost. It began within its bucket.
  static void Suspect(Trail& trail, TimeRange last_times) {
    if (last_times.empty()) return;
    trail.intact.missing.push_back(
        trail.part->sealed().Intersect({BucketOf(last_times.first()).after, last_times.before}));
  }

  void Check(std::string_view encoded_key, std::string_view bytes) {
    const auto key = BlockKey::Decode(encoded_key);
    if (key && key->child == kNameBackups) return;
    if (!key || !Keep(*key, bytes))
      buffer_.Delete(tables::Table::kBlocks, std::string(encoded_key));
  }

  bool Keep(const BlockKey& key, std::string_view bytes) {
    PartId& next_id = result_.next_part_ids[key.child];
    next_id = std::max(next_id, PartId{Raw(key.part) + 1});
    const auto header = codec::ReadBlockHeader(bytes);
    const auto it = trails_.find({key.child, key.part});
    if (it == trails_.end()) {
      if (state_is_damaged_ && header.ok()) NoteNameless(key.child, header->range);
      return false;
    }
    Trail& trail = it->second;
    if (&trail != group_trail_ || BucketOf(key.last) != group_bucket_) EndGroup();
    group_trail_ = &trail;
    group_bucket_ = BucketOf(key.last);
    if (!header.ok() || header->range.before != key.last || !codec::ValidateBlock(bytes).ok()) {
      Suspect(trail, TimeRange::Closed(key.last, key.last));
      return false;
    }
    // It was evicted, and its deletion was lost.
    if (!state_is_damaged_ && !header->range.Overlaps(trail.part->sealed())) return false;
    group_.push_back({*header, std::string(bytes)});
    return true;
  }

  void NoteNameless(ChildId child, TimeRange range) {
    TimeRange& nameless = losses_[child].nameless;
    nameless = nameless.Hull(range);
  }

  // A group is the blocks of one part in one bucket.
  void EndGroup() {
    if (group_.empty()) return;
    Trail& trail = *group_trail_;
    std::vector<codec::Block> blocks = std::exchange(group_, {});
    const auto overlap = [](const codec::Block& a, const codec::Block& b) {
      return b.header.range.after < a.header.range.before;
    };
    const auto has_nameless = [&](const codec::Block& block) {
      return (block.header.dimensions & ~trail.part->all_dimensions()) != 0;
    };
    if (std::ranges::adjacent_find(blocks, overlap) != blocks.end() ||
        std::ranges::any_of(blocks, has_nameless)) {
      for (const codec::Block& block : blocks) {
        if (!has_nameless(block)) continue;
        trail.has_nameless = true;
        trail.intact.missing.push_back(block.header.range);
        NoteNameless(trail.child->id(), block.header.range);
      }
      blocks = Rewrite(trail, blocks);
    }
    for (const codec::Block& block : blocks) {
      trail.intact.samples += block.header.samples;
      trail.intact.hull = trail.intact.hull.Hull(block.header.range);
    }
  }

  // A sample never changes, so the union of a block's versions is right.
  std::vector<codec::Block> Rewrite(const Trail& trail, const std::vector<codec::Block>& old) {
    const auto key_of = [&](const codec::Block& block) {
      return BlockKey{trail.child->id(), trail.part->id(), block.header.range.before}.Encode();
    };
    Columns all;
    for (const codec::Block& block : old) {
      all = Merge(codec::DecodeBlock(block.bytes, trail.part->all_dimensions()).value(),
                  std::move(all));
      buffer_.Delete(tables::Table::kBlocks, key_of(block));
    }
    std::vector<codec::Block> blocks = codec::EncodeBlocks(all);
    for (const codec::Block& block : blocks)
      buffer_.Put(tables::Table::kBlocks, key_of(block), block.bytes);
    return blocks;
  }

  tables::WriteBuffer& buffer_;
  std::map<ChildId, LoadLosses>& losses_;
  const tables::Damage& damage_;
  const bool state_is_damaged_;
  std::map<std::pair<ChildId, PartId>, Trail> trails_;
  std::vector<codec::Block> group_;
  Trail* group_trail_ = nullptr;
  TimeRange group_bucket_;
  uint64_t read_bytes_ = 0;
  BlockSurvey result_;
};

}  // namespace

absl::StatusOr<BlockSurvey> SurveyBlocks(Contents& contents, std::map<ChildId, LoadLosses>& losses,
                                         const tables::Damage& damage) {
  return Surveyor(contents.commit.buffer, contents.children, losses, damage)
      .Run(*contents.tables.NewCursor(tables::Table::kBlocks));
}

absl::StatusOr<BlockSurvey> SurveyHoles(const Contents& contents, tables::WriteBuffer& buffer,
                                        const tables::Damage& damage) {
  std::map<ChildId, LoadLosses> none;
  return Surveyor(buffer, contents.children, none, damage)
      .RunOnHoles(*contents.tables.NewCursor(tables::Table::kBlocks));
}

}  // namespace gapless::store
