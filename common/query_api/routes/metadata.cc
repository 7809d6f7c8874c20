// The route that gives the types and the help texts of metrics.

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/query_api/lookup/candidates.h"
#include "common/query_api/lookup/label_search.h"
#include "common/query_api/routes/routes.h"

namespace gapless::query_api {
namespace {

// By MetricType.
constexpr std::array<std::string_view, 8> kTypeNames{
    "unknown", "counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset"};
// What the series of a histogram or a summary add to the name of their family.
constexpr std::array<std::string_view, 6> kMemberSuffixes{"_bucket", "_sum",    "_count",
                                                          "_gsum",   "_gcount", "_created"};
constexpr size_t kMaxDescriptions = 100;  // Of one family.

std::string_view FamilyOf(const SeriesView& series) {
  using enum MetricType;
  const std::string_view name = series.chart.Get(kNameLabel);
  const MetricType type = series.metadata.type;
  if (type != kHistogram && type != kGaugeHistogram && type != kSummary) return name;
  for (const std::string_view suffix : kMemberSuffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

using Families = std::map<std::string, std::vector<Metadata>, std::less<>>;

class Descriptions final : public SeriesSink {
 public:
  Descriptions(std::string only_family, size_t limit_each)
      : only_family_(std::move(only_family)), limit_each_(limit_each) {}

  // Memory has every series that is being written. Of the others, one is read for each name.
  absl::Status Search(const Lookup& lookup) {
    GAPLESS_RETURN_IF_ERROR(FindSeriesInMemory(lookup, *this));
    LabelSet names(std::string(kNameLabel), SIZE_MAX);
    names.ShowSeriesTo(*this);
    return names.Search(lookup);
  }

  bool Wants(const SeriesView& series) const override {
    if (series.metadata == Metadata()) return false;
    const std::string_view family = FamilyOf(series);
    if (!only_family_.empty() && family != only_family_) return false;
    const auto known = families_.find(family);
    return known == families_.end() || (known->second.size() < limit_each_ &&
                                        std::ranges::count(known->second, series.metadata) == 0);
  }
  void Take(const SeriesView& series) override {
    constexpr size_t kBytesPerDescription = 192;
    const std::string_view family = FamilyOf(series);
    families_[std::string(family)].push_back(series.metadata);
    bytes_ += kBytesPerDescription + family.size() + series.metadata.help.size();
  }
  size_t bytes() const override { return bytes_; }

  Families Release() && { return std::move(families_); }

 private:
  const std::string only_family_;
  const size_t limit_each_;
  Families families_;
  size_t bytes_ = 0;
};

// Together they choose each series that may be of the family, or every series if that is empty.
absl::StatusOr<std::vector<Match>> MatchesOfFamily(const std::string& family) {
  std::vector<Match> matches;
  if (family.empty()) {
    matches.push_back(Match::OfAll());
    return matches;
  }
  std::vector<std::string> names{family};
  for (const std::string_view suffix : kMemberSuffixes)
    names.push_back(family + std::string(suffix));
  for (std::string& name : names) {
    const Matcher matcher{std::string(kNameLabel), MatchOperator::kEqual, std::move(name)};
    GAPLESS_ASSIGN_OR_RETURN(Match match, Match::From({&matcher, 1}));
    matches.push_back(std::move(match));
  }
  return matches;
}

absl::Status WriteFamilies(const Families& families, Json& json, const http::ByteSink& sink) {
  json.Raw("{");
  for (const auto& [family, descriptions] : families) {
    json.Next().String(family).Raw(":[");
    for (const auto& [type, help] : descriptions) {
      json.Next().Raw(R"({"type":)").String(kTypeNames.at(Raw(type)));
      json.Raw(R"(,"help":)").String(help).Raw(R"(,"unit":""})");
    }
    GAPLESS_RETURN_IF_ERROR(json.Raw("]").FlushIfLong(sink));
  }
  json.Raw("}");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Reply> AnswerMetadata(const Call& call) {
  GAPLESS_ASSIGN_OR_RETURN(const auto given_limit, call.params.Integer("limit"));
  GAPLESS_ASSIGN_OR_RETURN(const auto given_each, call.params.Integer("limit_per_metric"));
  // Unlike elsewhere, a `limit` of 0 is one, and a negative one is none.
  const int64_t limit = given_limit.value_or(-1);
  const int64_t each = given_each.value_or(0);
  const std::string family = call.params.Text("metric");
  return call.Run([&](Job& job) -> absl::StatusOr<Reply> {
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<Match> matches, MatchesOfFamily(family));
    Descriptions found(family,
                       each > 0 ? std::min<size_t>(each, kMaxDescriptions) : kMaxDescriptions);
    for (const Match& match : matches) {
      GAPLESS_RETURN_IF_ERROR(
          found.Search({call.runner.store(), job, call.caller.only_child, match}));
    }
    Families families = std::move(found).Release();
    while (limit >= 0 && std::ssize(families) > limit) families.erase(std::prev(families.end()));
    return Reply{.write_data = std::bind_front(WriteFamilies, std::move(families))};
  });
}

}  // namespace gapless::query_api
