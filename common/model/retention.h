#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/model/selector.h"

namespace gapless {

// Here a duration of 0 is for ever.
inline bool KeepsLess(Millis a, Millis b) { return a != Millis(0) && (b == Millis(0) || a < b); }

// What is no newer than this has outlived `retention`.
inline Time ExpiredUntil(Time now, Millis retention) {
  return retention == Millis(0) ? kAllTime.after : now - retention;
}

inline constexpr size_t kMaxRetentionRules = 64;

// How long the series that a selector chooses are kept.
struct RetentionRule {
  static absl::StatusOr<RetentionRule> Of(std::string_view selector, Millis duration);
  // Reads SELECTOR=DURATION.
  static absl::StatusOr<RetentionRule> Parse(std::string_view text);

  std::string text;  // Of the selector.
  Selector selector;
  Millis duration{0};

  friend bool operator==(const RetentionRule& a, const RetentionRule& b) {
    return a.text == b.text && a.duration == b.duration;
  }
};

// What one start of a service asks for. The first rule that chooses a series holds for it.
struct RetentionPolicy {
  Millis usual{0};
  std::vector<RetentionRule> rules;

  // False only if it keeps every possible series at least as long as `other` does.
  bool MayKeepLess(const RetentionPolicy& other) const;

  friend bool operator==(const RetentionPolicy&, const RetentionPolicy&) = default;
};

// How long each series is kept: as long as any of its policies says. There are several while a
// lowered one waits. Copies are cheap, and safe to share between threads.
class Retention {
 public:
  Retention() : Retention(Millis(0)) {}
  template <typename Rep, typename Period>
  Retention(std::chrono::duration<Rep, Period> usual)  // NOLINT(google-explicit-constructor)
      : Retention(std::vector{RetentionPolicy{usual}}) {}
  // There is at least one.
  explicit Retention(std::vector<RetentionPolicy> policies);

  std::span<const RetentionPolicy> policies() const { return *policies_; }
  // Of a series that no rule chooses.
  Millis usual() const { return usual_; }
  // That of every series lies between these.
  Millis shortest() const { return shortest_; }
  Millis longest() const { return longest_; }
  bool is_uniform() const { return shortest_ == longest_; }

  Millis Of(std::string_view child, const Labels& chart, const Labels& dimension) const;

  // Keeps what this or `policy` keeps.
  Retention With(const RetentionPolicy& policy) const;

  friend bool operator==(const Retention& a, const Retention& b) {
    return *a.policies_ == *b.policies_;
  }

 private:
  std::shared_ptr<const std::vector<RetentionPolicy>> policies_;
  Millis usual_;
  Millis shortest_;
  Millis longest_;
};

}  // namespace gapless
