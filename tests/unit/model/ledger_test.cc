#include <gtest/gtest.h>

#include <array>
#include <random>

#include "common/model/ledger.h"

namespace gapless {
namespace {

using enum GapReason;

constexpr int kSlots = 16;

TimeRange Between(int64_t after, int64_t before) {
  return {FromUnixMillis(after), FromUnixMillis(before)};
}

template <typename Value>
std::optional<Value> At(const IntervalMap<Value>& map, int time) {
  const auto spans = map.Within(Between(time - 1, time));
  return spans.empty() ? std::nullopt : std::optional(spans.front().value);
}

// The trivial model: the ledger of one millisecond.
struct Slot {
  bool Is(GapState state) const { return absent && StateOf(*absent) == state; }
  bool is_refused() const { return absent && IsUnwanted(*absent); }
  bool is_lost_at_source() const {
    return Is(GapState::kLost) && !is_refused() && absent != kDamaged;
  }
  bool is_sources_word() const { return absent == kBacklogAtSource || absent == kSkippedAtSource; }
  bool is_missing() const { return want && !want->recheck; }

  void Add(Want more) {
    if (is_refused()) return;
    want =
        Want{std::max(more.revision, want.value_or(more).revision), more.recheck && !is_missing()};
  }

  void Cover(GapReason reason) {
    if (is_lost_at_source()) doubt = absent;
    absent = reason;
  }

  void GiveUp(GapReason reason) {
    if (Is(GapState::kPending) || is_missing()) Cover(reason);
    want.reset();
  }

  void Settle(Revision revision, std::optional<GapReason> at_source) {
    if (!want || want->revision > revision) return;
    if (is_missing() && absent == kDamaged) absent = doubt;
    if (is_missing() && is_lost_at_source() && !at_source && !doubt) absent.reset();
    if (is_missing() && (!absent || is_sources_word())) absent = at_source;
    if (!is_missing() && !absent && at_source == kBacklogAtSource) absent = at_source;
    want.reset();
  }

  void Remove(GapReason reason) {
    want.reset();
    Cover(reason);
  }

  void Refetch(Revision seen) {
    const bool is_lacking = absent.has_value();
    if (is_refused()) absent = doubt;
    Add({is_lacking ? seen : Revision{}, /*recheck=*/!is_lacking});
  }

  void Rewind(const SourceLoss& loss, bool is_gone) {
    doubt = loss.reason;
    if (absent && absent != kExpired && !is_lost_at_source()) {
      if (is_gone || Is(GapState::kPending) || (is_sources_word() && loss.was_announced_since)) {
        absent = loss.reason;
      }
    }
    if (is_missing() && (is_gone || want->revision > loss.shared)) absent = loss.reason;
    if (want) want->revision = {};
    if (is_gone) {
      want.reset();
    } else if (absent) {
      Add({});
    }
  }

  std::optional<Want> want;
  std::optional<GapReason> absent;
  std::optional<GapReason> doubt;
};

// Gives a ledger and its model the same random edits.
class Twins {
 public:
  explicit Twins(uint32_t seed) : random_(seed) {}

  void Edit() {
    const TimeRange range = SomeRange();
    const auto revision = static_cast<Revision>(Roll(3));
    const auto each = [&](auto edit) {
      for (int time = 1; time <= kSlots; ++time) {
        if (range.Contains(FromUnixMillis(time))) edit(slots_[time], time);
      }
    };
    if (const int kind = Roll(14); kind < 3) {
      const Want want{revision, Roll(4) == 0};
      ledger_.Add(range, want);
      each([&](Slot& slot, int) { slot.Add(want); });
    } else if (kind < 5) {
      IntervalMap<GapReason> lacks;
      lacks.Set(SomeRange(),
                std::array{kBacklogAtSource, kSkippedAtSource, kEvictedAtSource}[Roll(3)]);
      ledger_.Settle(range, revision, lacks);
      each([&](Slot& slot, int time) { slot.Settle(revision, At(lacks, time)); });
    } else if (kind == 5) {
      const GapReason reason = Roll(2) == 0 ? kOperator : kExpiredAtSource;
      ledger_.GiveUp(range, reason);
      each([&](Slot& slot, int) { slot.GiveUp(reason); });
    } else if (kind == 6) {
      const GapReason reason = Roll(2) == 0 ? kEvicted : kExpired;
      ledger_.Remove(range, reason);
      each([&](Slot& slot, int) { slot.Remove(reason); });
    } else if (kind == 7) {
      ledger_.Refetch(range, revision);
      each([&](Slot& slot, int) { slot.Refetch(revision); });
    } else if (kind == 8) {
      ledger_.Close(range);
      each([](Slot& slot, int) {
        if (slot.Is(GapState::kLost) && slot.absent != kExpired) slot.absent.reset();
        slot.doubt.reset();
      });
    } else if (kind == 9) {
      ledger_.MarkAbsent(range, kDamaged);
      each([](Slot& slot, int) {
        if (slot.is_refused()) return;
        slot.Cover(kDamaged);
        if (slot.doubt) slot.absent = slot.doubt;
      });
    } else if (kind == 10) {
      const bool ends_doubt = Roll(2) == 0;
      ledger_.Mend(range, ends_doubt);
      each([&](Slot& slot, int) {
        if (ends_doubt) slot.doubt.reset();
        if (!slot.doubt && !slot.is_refused()) slot = {};
      });
    } else if (kind == 11) {
      ledger_.Inherit(range, kEvictedAtSource);
      each([](Slot& slot, int) { slot.absent = slot.absent.value_or(kEvictedAtSource); });
    } else if (kind == 12) {
      ledger_.Dismiss(range);
      each([](Slot& slot, int) {
        slot = {.absent = slot.absent == kExpired ? slot.absent : std::nullopt};
      });
    } else {
      const int intact_until = Roll(kSlots + 1);
      const SourceLoss loss{revision, Between(intact_until, kSlots), Roll(2) == 0, kSourceRestored};
      ledger_.Rewind(loss);
      for (int time = 1; time <= kSlots; ++time) slots_[time].Rewind(loss, time > intact_until);
    }
  }

  void ExpectAlike() const {
    Millis pending{0};
    std::optional<Time> pending_after;
    for (int time = kSlots; time > 0; --time) {
      const Slot& slot = slots_[time];
      ASSERT_EQ(At(ledger_.wanted(), time), slot.want) << time;
      ASSERT_EQ(At(ledger_.absent(), time), slot.absent) << time;
      ASSERT_EQ(At(ledger_.Gaps(kAllTime), time), slot.want ? kBacklog : slot.absent) << time;
      if (!slot.want && !slot.Is(GapState::kPending)) continue;
      ++pending;
      pending_after = FromUnixMillis(time - 1);
    }
    ASSERT_EQ(ledger_.PendingLength(), pending);
    ASSERT_EQ(ledger_.PendingAfter(), pending_after);
  }

 private:
  int Roll(int count) { return static_cast<int>(random_() % count); }

  TimeRange SomeRange() {
    const int after = Roll(kSlots);
    return Between(after, after + Roll(kSlots - after + 1));
  }

  std::mt19937 random_;
  Ledger ledger_;
  std::array<Slot, kSlots + 1> slots_;
};

TEST(Ledger, AgreesWithALedgerForEachMillisecond) {
  for (uint32_t seed = 0; seed < 500; ++seed) {
    Twins twins(seed);
    for (int edit = 0; edit < 30; ++edit) {
      twins.Edit();
      ASSERT_NO_FATAL_FAILURE(twins.ExpectAlike()) << "seed " << seed << ", edit " << edit;
    }
  }
}

TEST(Ledger, StaysBoundedAndHidesNoGap) {
  Ledger ledger;
  for (int i = 0; i < 1000; ++i) {
    ledger.Add(Between(10 * i, 10 * i + 1), {});
    ledger.MarkAbsent(Between(10 * i + 5, 10 * i + 6), i % 2 == 0 ? kDamaged : kSkippedAtSource);
  }
  EXPECT_LE(ledger.wanted().size(), Ledger::kMaxSpans);
  EXPECT_LE(ledger.absent().size(), Ledger::kMaxSpans);
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(At(ledger.wanted(), 10 * i + 1));
    const std::optional<GapReason> reason = At(ledger.absent(), 10 * i + 6);
    ASSERT_TRUE(i % 2 == 0 ? reason == kDamaged : reason.has_value());
  }
}

TEST(Ledger, AJoinDoesNotMakeAGapLookExpired) {
  Ledger ledger;
  ledger.Remove(Between(0, 10), kExpired);
  for (int i = 1; i <= 1000; ++i) ledger.MarkAbsent(Between(10 * i, 10 * i + 1), kReplicationOff);
  for (int i = 1; i <= 1000; ++i) ASSERT_EQ(At(ledger.absent(), 10 * i + 1), kReplicationOff);
}

TEST(Ledger, ResyncDoesNotClearWhatAWipedSourceCannotGiveBack) {
  Ledger ledger;
  ledger.Rewind({.gone = Between(0, 10), .reason = kSourceWiped});
  EXPECT_TRUE(ledger.Gaps(kAllTime).empty()) << "it is held";
  ledger.Remove(Between(0, 20), kEvicted);
  ledger.Refetch(Between(0, 20), Revision{0});
  ledger.Settle(Between(0, 20), Revision{1}, {});
  IntervalMap<GapReason> expected;
  expected.Set(Between(0, 10), kSourceWiped);
  EXPECT_EQ(ledger.Gaps(kAllTime), expected);
}

}  // namespace
}  // namespace gapless
