#include "common/model/gap.h"

#include <array>

#include "common/model/ids.h"

namespace gapless {
namespace {

struct Traits {
  GapState state;
  GapReason seen_from_receiver;
  bool unwanted;  // See IsUnwanted.
  std::string_view explanation;
};

using enum GapReason;
using enum GapState;

// In the order of GapReason.
constexpr std::array<Traits, Raw(kLostAtSibling)> kTraits{{
    {kPending, kBacklogAtSource, false, "yet to be fetched"},
    {kPending, kBacklogAtSource, false, "the source is yet to fetch it"},
    {kSkipped, kSkippedAtSource, true, "given up by Skip; Resync fetches it"},
    {kSkipped, kSkippedAtSource, true, "older than --replication-window"},
    {kSkipped, kSkippedAtSource, true, "--replication was off, or the source cannot backfill"},
    {kSkipped, kSkippedAtSource, true, "older than what --retention or --max-disk keeps here"},
    {kSkipped, kSkippedAtSource, false, "the source skipped it"},
    {kLost, kExpiredAtSource, false, "the source's --retention removed it"},
    {kLost, kEvictedAtSource, false, "the source's --max-disk removed it"},
    {kLost, kDamagedAtSource, false, "the source found it damaged"},
    {kLost, kSourceWiped, false, "the source's data directory was wiped or replaced"},
    {kLost, kSourceRestored, false, "the source's data directory went back to an earlier state"},
    {kLost, kExpiredAtSource, true, "--retention removed it"},
    {kLost, kEvictedAtSource, true, "--max-disk removed it"},
    {kLost, kDamagedAtSource, false, "it was found damaged"},
    {kLost, kSourceChanged, false, "the child now comes by another way, which may not have had it"},
    {kPending, kBacklogAtSource, false, "new series wait for room under --max-series"},
    {kPending, kBacklogAtSource, false, "the link is metered, so only --priority series cross"},
    {kPending, kBacklogAtSource, false, "it waits for room in the child's --link-budget"},
    {kPending, kBacklogAtSource, false, "a bundle left it out; one made after a receipt has it"},
    {kPending, kBacklogAtSource, false, "a sibling has it, or is yet to fetch it"},
    {kLost, kLostAtSibling, false, "a sibling lost it before it was copied"},
}};

const Traits& TraitsOf(GapReason reason) { return kTraits.at(Raw(reason) - 1); }

}  // namespace

std::optional<GapReason> GapReasonFrom(int64_t number) {
  if (number < 1 || number > static_cast<int64_t>(kTraits.size())) return std::nullopt;
  return static_cast<GapReason>(number);
}

GapState StateOf(GapReason reason) { return TraitsOf(reason).state; }
GapReason SeenFromReceiver(GapReason reason) { return TraitsOf(reason).seen_from_receiver; }
bool IsUnwanted(GapReason reason) { return TraitsOf(reason).unwanted; }
std::string_view Explain(GapReason reason) { return TraitsOf(reason).explanation; }

}  // namespace gapless
