#include "common/tables/key_run.h"

#include <algorithm>
#include <utility>

namespace gapless::tables {
namespace {

constexpr size_t kMinRunLength = 4;
// Keys that share less are of different children, or are hashes.
constexpr size_t kMinSharedBytes = 7;
constexpr int kStepsPerSeek = 12;

size_t SharedBytes(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

class SteppingCursor final : public Tables::Cursor {
 public:
  explicit SteppingCursor(std::unique_ptr<Tables::Cursor> base) : base_(std::move(base)) {}

  void SeekFirst(std::string_view begin, std::string_view end) override {
    end_ = end;
    if (begin < reached_ || end > bound_ || !StepTo(begin)) {
      // The run is likely to go on among the keys that start as these two do. Any further, a seek
      // might have to pass a great many deleted keys.
      const size_t shared = std::max(SharedBytes(reached_, begin), kMinSharedBytes);
      bound_ = std::max(end_, std::string(begin.substr(0, shared)) + KeyRange::All({}).end);
      base_->SeekFirst(begin, bound_);
    }
    reached_ = begin;
  }

  void SeekLast(std::string_view begin, std::string_view end) override {
    end_ = end;
    bound_.clear();
    base_->SeekLast(begin, end);
  }

  void Next() override {
    reached_.assign(base_->key()).push_back('\0');
    base_->Next();
  }

  bool Valid() const override { return base_->Valid() && base_->key() < end_; }
  std::string_view key() const override { return base_->key(); }
  std::string_view value() const override { return base_->value(); }
  absl::Status status() const override { return base_->status(); }

 private:
  bool StepTo(std::string_view key) {
    for (int steps = 0; base_->Valid() && base_->key() < key; ++steps) {
      if (steps == kStepsPerSeek) return false;
      base_->Next();
    }
    return true;
  }

  const std::unique_ptr<Tables::Cursor> base_;
  // `base_` is at the first key of [reached_, bound_).
  std::string reached_;
  std::string bound_;
  std::string end_;
};

}  // namespace

bool RunDetector::Continues(std::string_view key) {
  const bool follows = key >= last_ && SharedBytes(key, last_) >= kMinSharedBytes;
  length_ = follows ? length_ + 1 : 0;
  last_ = key;
  return length_ >= kMinRunLength;
}

std::unique_ptr<Tables::Cursor> NewSteppingCursor(std::unique_ptr<Tables::Cursor> base) {
  return std::make_unique<SteppingCursor>(std::move(base));
}

}  // namespace gapless::tables
