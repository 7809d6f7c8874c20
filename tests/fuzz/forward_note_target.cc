#include <string_view>

#include "common/base/status.h"
#include "parent-svc/forward/sharing/note.h"
#include "tests/fuzz/targets.h"
#include "tests/support/sharing/share_rig.h"

namespace gapless {

// A parent hears each piece of the input from a sibling. Whatever they say, its own notes stay
// valid, and once the sibling is silent it forwards the child and has nothing left over.
void FuzzForwardNote(std::string_view input) {
  constexpr int kMaxNotes = 64;
  forward::ShareRig rig(2);
  const forward::ModelParent& parent = *rig.parents[0];
  rig.Collect();
  rig.Pass(std::chrono::seconds(1));
  FuzzInput pieces(input);
  for (int notes = 0; notes < kMaxNotes && !pieces.empty(); ++notes) {
    if (const auto note = forward::ParseNote(pieces.Piece()); note.ok()) {
      parent.share()->Hear(StoreId{7}, "other", *note, rig.now());
    }
    rig.Collect();
    rig.Pass(std::chrono::seconds(1));
  }
  rig.parents[1]->Crash();
  rig.Pass(forward::Share::kWaitForHistory + std::chrono::seconds(10));
  GAPLESS_CHECK(parent.is_active() && parent.is_idle());
}

}  // namespace gapless
