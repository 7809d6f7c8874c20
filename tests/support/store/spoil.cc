#include "tests/support/store/spoil.h"

#include <utility>

#include "common/base/status.h"
#include "tests/support/parts.h"

namespace gapless {

absl::Status SpoilBlock(store::ChildStore& child, std::string_view metric, Time time,
                        absl::FunctionRef<void(Columns&)> edit) {
  for (bool has_ended = false; !has_ended;) {
    GAPLESS_ASSIGN_OR_RETURN(has_ended, child.Seal(codec::kMaxBlockSamples));
  }
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the store offers no way to do harm.
  auto& blocks = const_cast<store::BlockTable&>(child.blocks());
  for (store::Part* part : PartsOf(child)) {
    if (part->chart().labels.Get(kNameLabel) != metric) continue;
    GAPLESS_ASSIGN_OR_RETURN(const auto entry, blocks.First(*part, {time, kAllTime.before}));
    if (!entry) continue;
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, blocks.reader().Decode(part->id(), *entry));
    edit(columns);
    blocks.Delete(*part, *entry);
    for (codec::Block& block : codec::EncodeBlocks(columns)) blocks.Put(*part, std::move(block));
    child.SetThinning(*part, part->thinning());  // It has the part saved.
    return absl::OkStatus();
  }
  return absl::NotFoundError("there is no such block");
}

}  // namespace gapless
