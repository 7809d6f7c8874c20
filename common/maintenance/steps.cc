#include "common/maintenance/steps.h"

#include "common/base/status.h"

namespace gapless::maintenance {
namespace {

// It takes some milliseconds.
constexpr size_t kSealedSamplesPerStep = size_t{256} * 1024;

}  // namespace

absl::StatusOr<std::vector<std::string>> ChildNames(store::Store& store) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  std::vector<std::string> names;
  for (const auto& [name, child] : view.children()) names.push_back(name);
  return names;
}

absl::Status EditChild(store::Store& store, std::string_view child,
                       absl::FunctionRef<absl::Status(store::ChildStore&)> edit) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  store::ChildStore* child_store = transaction.Find(child);
  if (child_store == nullptr) return absl::NotFoundError("the child is gone from the store");
  absl::Status status = edit(*child_store);
  if (status.ok()) return transaction.Commit();
  transaction.Abandon(status);
  return status;
}

absl::StatusOr<bool> SealStep(store::Store& store, std::string_view child) {
  bool has_ended = false;
  GAPLESS_RETURN_IF_ERROR(EditChild(store, child, [&](store::ChildStore& child_store) {
    GAPLESS_ASSIGN_OR_RETURN(has_ended, child_store.Seal(kSealedSamplesPerStep));
    return absl::OkStatus();
  }));
  return has_ended;
}

}  // namespace gapless::maintenance
