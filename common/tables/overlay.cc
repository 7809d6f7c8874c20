#include "common/tables/overlay.h"

#include <array>
#include <utility>

#include "common/base/raw.h"
#include "common/tables/layer.h"

namespace gapless::tables {
namespace {

class Overlay final : public Tables {
 public:
  explicit Overlay(std::unique_ptr<Tables> base) : base_(std::move(base)) {}

  std::unique_ptr<Cursor> NewCursor(Table table) override {
    return layers_.at(Raw(table)).NewCursor(base_->NewCursor(table));
  }

  absl::StatusOr<std::optional<std::string>> Get(Table table, std::string_view key) override {
    const std::optional<std::string>* own = layers_.at(Raw(table)).Find(key);
    return own != nullptr ? *own : base_->Get(table, key);
  }

  absl::Status Write(std::span<const Mutation> mutations) override {
    for (const Mutation& mutation : mutations) layers_.at(Raw(mutation.table)).Apply(mutation);
    return absl::OkStatus();
  }

  uint64_t EstimateBytes(const KeyRange& range) override { return base_->EstimateBytes(range); }
  absl::Status Reclaim(Table table, std::string_view begin, std::string_view end) override {
    return base_->Reclaim(table, begin, end);
  }
  Diagnosis Diagnose(const absl::Status& cause) override { return base_->Diagnose(cause); }
  std::vector<KeyRange> SkipBadBlocks() override { return base_->SkipBadBlocks(); }
  absl::Status Backup(const std::filesystem::path& directory) override {
    return base_->Backup(directory);
  }

 private:
  const std::unique_ptr<Tables> base_;
  std::array<Layer, 2> layers_;
};

}  // namespace

std::unique_ptr<Tables> WithWritesInMemory(std::unique_ptr<Tables> base) {
  return std::make_unique<Overlay>(std::move(base));
}

}  // namespace gapless::tables
