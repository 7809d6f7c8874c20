// The routes that list labels and series.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/query/query.h"
#include "common/query_api/escaped_name.h"
#include "common/query_api/lookup/candidates.h"
#include "common/query_api/lookup/label_search.h"
#include "common/query_api/routes/routes.h"
#include "common/query_api/watched_source.h"

namespace gapless::query_api {
namespace {

constexpr size_t kMaxListed = 1000000;

class SeriesSet final : public SeriesSink {
 public:
  explicit SeriesSet(size_t limit) : limit_(limit) {}

  void Take(const SeriesView& series) override {
    constexpr size_t kBytesPerSeries = 128;
    const auto [labels, is_new] = found_.insert(series.ToLabels());
    if (is_new) bytes_ += kBytesPerSeries + labels->packed().size();
  }
  bool is_full() const override { return found_.size() > limit_; }
  size_t bytes() const override { return bytes_; }

  absl::Status Search(const Lookup& lookup) { return FindSeries(lookup, *this); }

  std::vector<Labels> Sorted() && {
    std::vector<Labels> sorted;
    sorted.reserve(found_.size());
    for (auto it = found_.begin(); it != found_.end();) {
      sorted.push_back(std::move(found_.extract(it++).value()));
    }
    std::ranges::sort(sorted);
    return sorted;
  }

 private:
  const size_t limit_;
  absl::flat_hash_set<Labels> found_;
  size_t bytes_ = 0;
};

absl::StatusOr<Match> ParseMatch(std::string_view text, size_t regex_bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Matcher> matchers, ParseMatchers(text));
  GAPLESS_ASSIGN_OR_RETURN(Match match, Match::From(matchers, regex_bytes));
  const auto is_required = [&](const Matcher& matcher) {
    return match.selector().Requires(matcher.name);
  };
  if (std::ranges::any_of(matchers, is_required)) return match;
  return absl::InvalidArgumentError("match[] must contain at least one non-empty matcher");
}

// Without any match[], the one result chooses every series.
absl::StatusOr<std::vector<Match>> MatchesOf(const Params& params, Job& job) {
  const std::vector<std::string> texts = params.All("match[]");
  if (texts.size() > query::kMaxSelectors) {
    return InvalidParam("match[]", absl::StrCat("more than ", query::kMaxSelectors, " selectors"));
  }
  std::vector<Match> matches;
  GAPLESS_RETURN_IF_ERROR(job.Compile([&](size_t regex_bytes) {
    matches.clear();
    for (const std::string& text : texts) {
      absl::StatusOr<Match> match = ParseMatch(text, regex_bytes / texts.size());
      if (!match.ok()) return InvalidParam("match[]", MessageOf(match.status()));
      matches.push_back(*std::move(match));
    }
    return absl::OkStatus();
  }));
  if (matches.empty()) matches.push_back(Match::OfAll());
  return matches;
}

void WriteItem(const std::string& text, Json& json) { json.String(text); }
void WriteItem(const Labels& labels, Json& json) { json.Object(labels); }

// `set` is a LabelSet or a SeriesSet.
template <typename Set>
absl::StatusOr<Reply> List(const Call& call, Set set, size_t limit) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, call.params.Range());
  return call.Run([&](Job& job) -> absl::StatusOr<Reply> {
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<Match> matches, MatchesOf(call.params, job));
    WatchedSource watch(call.runner.fleet(), {call.caller.only_child}, WallNow());
    for (const Match& match : matches) {
      GAPLESS_RETURN_IF_ERROR(watch.WatchLookup(match.selector(), range));
      GAPLESS_RETURN_IF_ERROR(
          set.Search({call.runner.store(), job, call.caller.only_child, match, range}));
    }
    if (set.is_full() && limit > kMaxListed) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the answer has more than the limit of ", kMaxListed,
                       " entries; narrow it with match[], start and end, or give a limit"));
    }
    Reply reply;
    GAPLESS_RETURN_IF_ERROR(watch.AddWarnings(reply.warnings));
    auto items = std::move(set).Sorted();
    if (items.size() > limit) {
      items.resize(limit);
      reply.warnings.emplace_back(kTruncatedWarning);
    }
    reply.write_data = [kept = std::move(items)](Json& json, const http::ByteSink& sink) {
      json.Raw("[");
      for (const auto& item : kept) {
        WriteItem(item, json.Next());
        GAPLESS_RETURN_IF_ERROR(json.FlushIfLong(sink));
      }
      json.Raw("]");
      return absl::OkStatus();
    };
    return reply;
  });
}

// It gathers all, so that a limit leaves the first in order.
absl::StatusOr<Reply> ListLabels(const Call& call, std::string name) {
  GAPLESS_ASSIGN_OR_RETURN(const size_t limit, call.params.Limit());
  return List(call, LabelSet(std::move(name), kMaxListed), limit);
}

}  // namespace

absl::StatusOr<Reply> AnswerLabelNames(const Call& call) { return ListLabels(call, ""); }

absl::StatusOr<Reply> AnswerLabelValues(const Call& call) {
  std::string_view given = call.path;
  given.remove_prefix(std::string_view("/api/v1/label/").size());
  given.remove_suffix(std::string_view("/values").size());
  std::string name = UnescapedName(given);
  if (name.empty() || !IsValidUtf8(name)) {
    return absl::InvalidArgumentError("invalid label name: " + Quoted(name));
  }
  return ListLabels(call, std::move(name));
}

absl::StatusOr<Reply> AnswerSeries(const Call& call) {
  if (call.params.All("match[]").empty()) {
    return absl::InvalidArgumentError("no match[] parameter provided");
  }
  GAPLESS_ASSIGN_OR_RETURN(const size_t limit, call.params.Limit());
  return List(call, SeriesSet(std::min(limit, kMaxListed)), limit);
}

}  // namespace gapless::query_api
