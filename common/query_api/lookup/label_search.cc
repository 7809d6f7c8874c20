#include "common/query_api/lookup/label_search.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "common/base/status.h"
#include "common/query_api/lookup/candidates.h"

namespace gapless::query_api {
namespace {

// Beside its text, in the set and then in the sorted list.
constexpr size_t kBytesPerEntry = 112;
// What the conditions that name no single value may read at first.
constexpr size_t kFirstKeyBudget = 8192;
constexpr size_t kAllowanceGrowth = 8;

}  // namespace

// An entry of the index, a name or a value, counts if a series of the lookup has it. Often the
// index and the pages prove that by themselves. Otherwise some of the entry's parts are examined as
// witnesses: one at first, and more in each round for as long as none has such a series.
class LabelSet::Searcher {
 public:
  Searcher(const Lookup& lookup, LabelSet& set)
      : lookup_(lookup), set_(set), candidates_(lookup, set) {
    size_t on_dimensions = 0;
    for (const Match::Condition& condition : lookup.match.conditions()) {
      if (condition.need.name == set.name_) {
        on_value_.push_back(&condition);
      } else if (condition.is_required && !condition.is_of_whole_parts()) {
        ++on_dimensions;
      }
    }
    // The index lists parts, and two labels in a part need not be of one series.
    const bool is_of_whole_parts = NamesChart(set.name_) || set.name_ == kChildLabel;
    trusts_index_ = set.other_ == nullptr && on_dimensions <= (is_of_whole_parts ? 1 : 0);
  }

  absl::Status Run() {
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<ChildParts> unindexed, candidates_.Gather());
    GAPLESS_RETURN_IF_ERROR(Examine(lookup_, unindexed, set_));
    for (Candidates::Child& child : candidates_.children()) {
      std::erase_if(child.unapplied, [&](const Match::Condition* condition) {
        return condition->need.name == set_.name_ && condition->need.accepts;
      });
    }
    size_t key_budget = kFirstKeyBudget;
    GAPLESS_RETURN_IF_ERROR(candidates_.Narrow(key_budget));
    while (!set_.is_full()) {
      GAPLESS_ASSIGN_OR_RETURN(const size_t witnesses, ChooseWitnesses());
      if (CanNarrow() && witnesses * kKeysPerPart > key_budget) {
        key_budget = 4 * witnesses * kKeysPerPart;
        GAPLESS_RETURN_IF_ERROR(candidates_.Narrow(key_budget));
        continue;
      }
      GAPLESS_RETURN_IF_ERROR(candidates_.Pause());
      if (witnesses == 0) break;
      GAPLESS_RETURN_IF_ERROR(Examine(lookup_, witnesses_, set_));
      const auto may_have_more = [&](const auto& entry) {
        return entry.second >= allowance_ && !set_.Has(entry.first);
      };
      if (std::ranges::none_of(tried_, may_have_more)) break;
      for (size_t i = 0; i < witnesses_.size(); ++i) {
        store::PartSet& left = candidates_.children()[i].indexed;
        if (!witnesses_[i].parts.empty()) left = Without(left, witnesses_[i].parts);
      }
      allowance_ *= kAllowanceGrowth;
    }
    return candidates_.Pause();
  }

 private:
  using Step = store::LabelCursor::Step;

  bool CanNarrow() {
    return std::ranges::any_of(candidates_.children(), [](const Candidates::Child& child) {
      return !child.unapplied.empty();
    });
  }

  // Returns their number. It adds what needs none to the set.
  absl::StatusOr<size_t> ChooseWitnesses() {
    tried_.clear();
    set_.search_bytes_ = 0;
    witnesses_.clear();
    size_t count = 0;
    for (Candidates::Child& child : candidates_.children()) {
      store::PartSet& witnesses = witnesses_.emplace_back(ChildParts{child.name}).parts;
      const auto is_sure = [&](const auto& page) {
        return (page.second & ~child.doubtful.In(page.first)) != 0;
      };
      trusts_child_ =
          trusts_index_ && child.unapplied.empty() &&
          std::any_of(child.indexed.pages().begin(), child.indexed.pages().end(), is_sure);
      if (set_.name_ == kChildLabel) {
        const auto for_each = [&](absl::FunctionRef<bool(uint32_t, store::PageMask)> take) {
          for (const auto& [page, parts] : child.indexed.pages()) {
            if (!take(page, parts)) break;
          }
        };
        Consider(child, {kChildLabel, child.name, false, for_each}, witnesses);
      } else {
        const auto visit = [&](const store::IndexedLabel& label) {
          return Consider(child, label, witnesses);
        };
        GAPLESS_ASSIGN_OR_RETURN(const bool is_whole,
                                 candidates_.Read(child, {child.id, set_.name_},
                                                  kKeysPerPart * child.indexed.size(), visit));
        if (!is_whole) witnesses = child.indexed;
      }
      count += witnesses.size();
    }
    return count;
  }

  Step Consider(const Candidates::Child& child, const store::IndexedLabel& label,
                store::PartSet& witnesses) {
    const bool wants_names = set_.name_.empty();
    const std::string_view entry = wants_names ? label.name : label.value;
    const Step done = wants_names ? Step::kName : Step::kValue;
    const bool is_legible = wants_names || !label.is_cut;
    if (label.name == kKindLabel || label.name == kErasedLabel) return Step::kName;
    if (is_legible && (set_.Has(entry) || !Accepts(entry))) return done;

    const bool may_trust = trusts_child_ && is_legible;
    Step step = Step::kGroup;
    label.for_each([&](uint32_t page, store::PageMask parts) {
      if (may_trust && (parts & ~child.doubtful.In(page)) != 0) {
        set_.Add(entry);
        step = done;
        return false;
      }
      const auto [count, is_new] = tried_.try_emplace(ToAbsl(entry));
      if (is_new) set_.search_bytes_ += kBytesPerEntry + entry.size();
      size_t& tried = count->second;
      for (; parts != 0 && tried < allowance_; parts &= parts - 1, ++tried) {
        witnesses.Add(store::FirstIn(page, parts));
      }
      // It is far quicker to look on for a part that needs no witness.
      if (tried >= allowance_ && !may_trust) step = done;
      return step != done;
    });
    return step;
  }

  bool Accepts(std::string_view value) const {
    return std::ranges::all_of(
        on_value_, [&](const Match::Condition* condition) { return condition->Accepts(value); });
  }

  const Lookup& lookup_;
  LabelSet& set_;
  Candidates candidates_;
  std::vector<const Match::Condition*> on_value_;  // Those on the label whose values are wanted.
  bool trusts_index_ = false;
  bool trusts_child_ = false;  // And some parts of the child at hand are beyond doubt.

  // Of this round.
  size_t allowance_ = 1;                            // The witnesses that an entry may have.
  absl::flat_hash_map<std::string, size_t> tried_;  // How many each has.
  std::vector<ChildParts> witnesses_;               // In the order of the candidates' children.
};

absl::Status LabelSet::Search(const Lookup& lookup) {
  GAPLESS_RETURN_IF_ERROR(Searcher(lookup, *this).Run());
  if (name_.empty() && !found_.empty()) Add(kChildLabel);
  return absl::OkStatus();
}

std::vector<std::string> LabelSet::Sorted() && {
  std::vector<std::string> sorted;
  sorted.reserve(found_.size());
  for (auto it = found_.begin(); it != found_.end();) {
    sorted.push_back(std::move(found_.extract(it++).value()));
  }
  std::ranges::sort(sorted);
  return sorted;
}

bool LabelSet::Wants(const SeriesView& series) const {
  if (!name_.empty()) {
    const std::string_view value = series.Get(name_);
    return !value.empty() && !Has(value);
  }
  bool has_all = true;
  series.ForEachLabel([&](Label label) { has_all = has_all && Has(label.name); });
  return !has_all;
}

void LabelSet::Take(const SeriesView& series) {
  if (other_ != nullptr && other_->Wants(series)) other_->Take(series);
  if (!name_.empty()) return Add(series.Get(name_));
  series.ForEachLabel([&](Label label) { Add(label.name); });
}

bool LabelSet::Has(std::string_view text) const { return found_.contains(ToAbsl(text)); }

void LabelSet::Add(std::string_view text) {
  if (found_.emplace(text).second) bytes_ += kBytesPerEntry + text.size();
}

}  // namespace gapless::query_api
