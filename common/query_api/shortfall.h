#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/coverage/cause.h"

namespace gapless::query_api {

// Why an answer may lack samples.
struct Lack {
  enum class Kind : uint8_t {
    kGap,
    kAway,
    kAnnouncing,  // The child is connected, and has not told of all that it has.
    kGathering,   // It has --send-interval.
    kNeverHeard,
    kUnreached,  // Of addresses, whose children have no known name.
    kOtherShard,
    kUnheardSibling,
  };

  static Lack Of(GapReason gap) { return {Kind::kGap, gap}; }

  // Pending, skipped, lost or unknown.
  coverage::State state() const;
  std::string_view Explain() const;

  Kind kind{};
  std::optional<GapReason> gap;  // For kGap.

  friend auto operator<=>(const Lack&, const Lack&) = default;
};

// Times that a query reads, in which some children may have samples that the answer lacks.
struct Shortfall {
  // For `warnings`. It is one line.
  std::string ToText() const;

  Lack lack;
  // The first few, in order. They are addresses for kUnreached. For kOtherShard and
  // kUnheardSibling there are none if the query names none.
  std::vector<std::string> children;
  size_t more_children = 0;
  std::vector<TimeRange> spans;  // In order, and not empty.
};

// Adds up what an answer lacks, to a list whose size does not grow with the fleet.
class ShortfallTally {
 public:
  // Up to so many pairs of a child and a lack are listed apart. Past that, each lack is listed
  // once.
  static constexpr size_t kMaxListedApart = 10;
  static constexpr size_t kMaxNames = 10;
  // Past it the nearest spans of a shortfall are joined.
  static constexpr size_t kMaxSpans = 32;

  // `child` is empty for one without a name.
  void Add(Lack lack, std::string_view child, TimeRange span);
  // For children that are only counted.
  void SetUnnamed(Lack lack, size_t count) { unnamed_[lack] = count; }

  // The worst state first.
  std::vector<Shortfall> List() const;

 private:
  using Spans = IntervalMap<bool>;

  std::map<Lack, std::map<std::string, Spans, std::less<>>> spans_;
  std::map<Lack, size_t> unnamed_;
};

std::vector<std::string> WarningsOf(const std::vector<Shortfall>& shortfalls);

}  // namespace gapless::query_api
