#include "common/tables/layer.h"

#include <algorithm>
#include <utility>

namespace gapless::tables {

class Layer::MergedCursor final : public Tables::Cursor {
 public:
  MergedCursor(const Layer& layer, std::unique_ptr<Tables::Cursor> base)
      : layer_(layer), base_(std::move(base)) {}

  void SeekFirst(std::string_view begin, std::string_view end) override {
    end_ = end;
    base_->SeekFirst(begin, end);
    next_ = layer_.values_.lower_bound(begin);
    Settle();
  }

  void Next() override {
    if (own_ != nullptr) {
      ++next_;
    } else {
      base_->Next();
    }
    Settle();
  }

  void SeekLast(std::string_view begin, std::string_view end) override {
    for (base_->SeekLast(begin, end); base_->Valid() && layer_.Find(base_->key()) != nullptr;) {
      const KeyRange* deleted = layer_.DeletedAround(base_->key());
      end_ = deleted != nullptr ? deleted->begin : base_->key();
      base_->SeekLast(begin, std::max<std::string_view>(begin, end_));
    }
    own_ = nullptr;
    const std::string_view floor = base_->Valid() ? base_->key() : begin;
    for (auto it = layer_.values_.lower_bound(end);
         own_ == nullptr && it != layer_.values_.begin() && (--it)->first >= floor;) {
      if (it->second) own_ = &*it;
    }
  }

  bool Valid() const override { return own_ != nullptr ? status().ok() : base_->Valid(); }
  std::string_view key() const override { return own_ != nullptr ? own_->first : base_->key(); }
  std::string_view value() const override {
    return own_ != nullptr ? *own_->second : base_->value();
  }
  absl::Status status() const override { return base_->status(); }

 private:
  // Moves both sides past what is deleted or replaced, and takes the earlier.
  void Settle() {
    while (base_->Valid() && layer_.Find(base_->key()) != nullptr) {
      if (const KeyRange* deleted = layer_.DeletedAround(base_->key())) {
        base_->SeekFirst(std::min(deleted->end, end_), end_);
      } else {
        base_->Next();
      }
    }
    const std::string_view limit = base_->Valid() ? base_->key() : end_;
    const auto is_earlier = [&] { return next_ != layer_.values_.end() && next_->first < limit; };
    while (is_earlier() && !next_->second) ++next_;
    own_ = is_earlier() ? &*next_ : nullptr;
  }

  const Layer& layer_;
  const std::unique_ptr<Tables::Cursor> base_;
  std::string end_;
  Values::const_iterator next_;
  const Values::value_type* own_ = nullptr;  // Null while the cursor is at an entry of `base_`.
};

void Layer::Apply(Mutation mutation) {
  auto& [kind, table, key, value] = mutation;
  if (kind == Mutation::Kind::kDeleteRange) {
    values_.erase(values_.lower_bound(key), values_.lower_bound(value));
    deleted_.push_back({table, std::move(key), std::move(value)});
  } else if (kind == Mutation::Kind::kPut) {
    values_.insert_or_assign(std::move(key), std::move(value));
  } else {
    values_.insert_or_assign(std::move(key), std::nullopt);
  }
}

void Layer::Drain(Table table, std::vector<Mutation>& mutations) {
  mutations.reserve(mutations.size() + deleted_.size() + values_.size());
  for (KeyRange& range : std::exchange(deleted_, {})) {
    mutations.push_back(
        {Mutation::Kind::kDeleteRange, table, std::move(range.begin), std::move(range.end)});
  }
  for (auto& [key, value] : values_) {
    mutations.push_back({value ? Mutation::Kind::kPut : Mutation::Kind::kDelete, table, key,
                         std::move(value).value_or("")});
  }
  values_.clear();
}

const KeyRange* Layer::DeletedAround(std::string_view key) const {
  const auto it =
      std::ranges::find_if(deleted_, [&](const KeyRange& range) { return range.Contains(key); });
  return it == deleted_.end() ? nullptr : &*it;
}

const std::optional<std::string>* Layer::Find(std::string_view key) const {
  static const std::optional<std::string> kDeleted;
  if (const auto it = values_.find(key); it != values_.end()) return &it->second;
  return DeletedAround(key) != nullptr ? &kDeleted : nullptr;
}

std::unique_ptr<Tables::Cursor> Layer::NewCursor(std::unique_ptr<Tables::Cursor> base) const {
  return std::make_unique<MergedCursor>(*this, std::move(base));
}

}  // namespace gapless::tables
