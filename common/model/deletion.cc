#include "common/model/deletion.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/escaping.h"
#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

constexpr size_t kHashBytes = 16;
// Of one selector. A store compiles those of every deletion at each start.
constexpr size_t kDeletionRegexBytes = size_t{1} << 20;

std::string HashOf(std::string_view text) {
  std::array<char, SHA256_DIGEST_LENGTH> digest{};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): OpenSSL takes unsigned bytes.
  SHA256(reinterpret_cast<const uint8_t*>(text.data()), text.size(),
         reinterpret_cast<uint8_t*>(digest.data()));
  return absl::BytesToHexString({digest.data(), kHashBytes});
}

// An empty value stands for an absent label, and is no secret.
std::string Conceal(uint64_t salt, std::string_view value) {
  return value.empty() ? "" : HashOf(absl::StrCat(salt, "/", ToAbsl(value)));
}

bool IsComparison(const Matcher& matcher) {
  return matcher.op == MatchOperator::kEqual || matcher.op == MatchOperator::kNotEqual;
}

bool IsOnDimension(const Matcher& matcher) {
  return matcher.name != kChildLabel && !NamesChart(matcher.name);
}

}  // namespace

absl::StatusOr<Deletion> Deletion::Of(uint64_t id, TimeRange range, Selectors selectors) {
  for (std::vector<Matcher>& matchers : selectors) {
    for (Matcher& matcher : matchers) {
      if (IsComparison(matcher)) matcher.value = Conceal(id, matcher.value);
    }
  }
  return FromConcealed(id, range, std::move(selectors));
}

absl::StatusOr<Deletion> Deletion::FromConcealed(uint64_t id, TimeRange range,
                                                 Selectors concealed) {
  Deletion deletion;
  for (std::vector<Matcher> regexes : concealed) {
    std::erase_if(regexes, IsComparison);
    GAPLESS_ASSIGN_OR_RETURN(deletion.regexes_.emplace_back(),
                             Selector::From(regexes, kDeletionRegexBytes));
  }
  deletion.id_ = id;
  deletion.range_ = range;
  deletion.concealed_ = std::move(concealed);
  return deletion;
}

Deletion Deletion::Until(Time end) const {
  Deletion shorter = *this;
  shorter.range_ = range_.Intersect({kAllTime.after, end});
  return shorter;
}

bool Deletion::Accepts(const Matcher& concealed, std::string_view value) const {
  return !IsComparison(concealed) ||
         (Conceal(id_, value) == concealed.value) == (concealed.op == MatchOperator::kEqual);
}

bool Deletion::MatchesChart(size_t selector, std::string_view child, const Labels& chart) const {
  return regexes_[selector].MatchesChild(child) && regexes_[selector].MatchesChart(chart) &&
         std::ranges::all_of(concealed_[selector], [&](const Matcher& matcher) {
           if (matcher.name == kChildLabel) return Accepts(matcher, child);
           return !NamesChart(matcher.name) || Accepts(matcher, chart.Get(matcher.name));
         });
}

bool Deletion::MayChoose(std::string_view child, const Labels& chart) const {
  for (size_t i = 0; i < concealed_.size(); ++i) {
    if (MatchesChart(i, child, chart)) return true;
  }
  return false;
}

bool Deletion::ChoosesAllOf(std::string_view child, const Labels& chart) const {
  for (size_t i = 0; i < concealed_.size(); ++i) {
    if (std::ranges::none_of(concealed_[i], IsOnDimension) && MatchesChart(i, child, chart)) {
      return true;
    }
  }
  return false;
}

bool Deletion::Chooses(std::string_view child, const Labels& chart, const Labels& dimension) const {
  const auto accepts = [&](const Matcher& matcher) {
    return !IsOnDimension(matcher) || Accepts(matcher, dimension.Get(matcher.name));
  };
  for (size_t i = 0; i < concealed_.size(); ++i) {
    if (std::ranges::all_of(concealed_[i], accepts) && regexes_[i].MatchesDimension(dimension) &&
        MatchesChart(i, child, chart)) {
      return true;
    }
  }
  return false;
}

Labels StandInFor(const Labels& dimension) {
  const std::string hash = HashOf(dimension.packed());
  std::array labels{Label{kErasedLabel, hash}};
  return WithKind(Labels::From(labels).value(), KindOf(dimension));
}

bool IsStandIn(const Labels& dimension) {
  return !dimension.empty() && (*dimension.begin()).name == kErasedLabel;
}

}  // namespace gapless
