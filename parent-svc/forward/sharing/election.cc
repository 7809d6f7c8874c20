#include "parent-svc/forward/sharing/election.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace gapless::forward {
namespace {

// A parent whose requests fail stands still, so whether it is fed says nothing.
auto FitnessOf(const Candidate& candidate) {
  return std::tuple(candidate.is_owner, !candidate.is_failing,
                    !candidate.is_failing && candidate.is_fed);
}

}  // namespace

bool Election::IsToBeActive(const Candidate& own, std::span<const Candidate> others, Instant now) {
  const std::optional<Instant> wanted_since = std::exchange(wanted_since_, std::nullopt);
  if (own.is_active) {
    return std::ranges::none_of(others, [&](const Candidate& other) {
      return other.is_active &&
             std::pair(FitnessOf(other), other.rank) > std::pair(FitnessOf(own), own.rank);
    });
  }
  const auto serves_as_well = [&](const Candidate& other) {
    return other.is_active && FitnessOf(other) >= FitnessOf(own);
  };
  if (is_listening(now) || std::ranges::any_of(others, serves_as_well)) return false;

  wanted_since_ = wanted_since.value_or(now);
  const auto may_recover = [&](const Candidate& other) {
    return other.is_active && other.is_owner == own.is_owner;
  };
  const Millis patience = std::ranges::any_of(others, may_recover) ? kPatience : Millis(0);
  // Whoever has come furthest repeats the least.
  const auto goes_first = [&](const Candidate& other) {
    return std::tuple(FitnessOf(other), other.done_until, other.rank) >
           std::tuple(FitnessOf(own), own.done_until, own.rank);
  };
  // A sibling that goes first may be following one that this parent cannot hear.
  return now >= *wanted_since_ + patience +
                    (std::ranges::any_of(others, goes_first) ? kPatience : Millis(0));
}

}  // namespace gapless::forward
