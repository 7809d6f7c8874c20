#include "common/ctl/commands/verdict.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"

namespace gapless::ctl {
namespace {

// A parent with one child that is up to date, and with `more`.
Findings ParentWith(const std::string& more) {
  Findings findings;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      "role: 'parent' children {child: 'a' connected: true completion: 1} " + more,
      &findings.status));
  return findings;
}

TEST(Verdict, IsWholeOnlyWhenNothingIsOpen) {
  const std::vector<std::pair<const char*, Verdict::Kind>> cases{
      {"", Verdict::kWhole},
      {"children {retired: true address: 'b:1'} targets {address: 'b:1'}", Verdict::kWhole},
      {"children {other_shard: true}", Verdict::kWhole},
      {"children {ephemeral: true last_contact {seconds: 1}}", Verdict::kWhole},
      {"children {ephemeral: true last_contact {seconds: 1} expected_by {seconds: 9999999999}}",
       Verdict::kUnknown},
      {"children {connected: true completion: 1 paused: true}", Verdict::kWhole},
      {"children {connected: true completion: 0.999999}", Verdict::kBehind},
      {"children {connected: true}", Verdict::kBehind},
      {"children {connected: true completion: 1 deferred_for: GAP_REASON_METERED}",
       Verdict::kBehind},
      {"parents {connected: true completion: 0.5}", Verdict::kBehind},
      {"forwards {completion: 0.5}", Verdict::kBehind},
      {"siblings {connected: true queue_size: 1}", Verdict::kBehind},
      {"children {completion: 1}", Verdict::kUnknown},
      {"children {expected_by {seconds: 9999999999}}", Verdict::kUnknown},
      {"children {connected: true completion: 1 fault: 'clone'}", Verdict::kUnknown},
      {"targets {address: 'b:1'}", Verdict::kUnknown},
      {"discovery {fault: 'no answer'}", Verdict::kUnknown},
      {"parents {ephemeral: true completion: 0.5}", Verdict::kUnknown},
      {"sites {fault: 'damaged'}", Verdict::kUnknown},
      {"siblings {}", Verdict::kUnknown},
      {"forwards {}", Verdict::kUnknown},
      {"access {denials {call: 'Offer'}}", Verdict::kUnknown},
      {"store {fault: 'disk full'}", Verdict::kUnknown},
      {"has_unheard_sibling: true", Verdict::kUnknown},
      {"children {child: 'from-sibling' ephemeral: true complete_until {seconds: 60}}",
       Verdict::kWhole},
      {"store {scrub {flaw_count: 1}}", Verdict::kHasHoles}};
  for (const auto& [more, kind] : cases) EXPECT_EQ(Judge(ParentWith(more)).kind, kind) << more;
}

TEST(Verdict, AnEphemeralChildThatVanishedMayReturnForAnHour) {
  const auto after = [](int minutes) {
    const Time left = WallNow() - std::chrono::minutes(minutes);
    return ParentWith(absl::StrCat("children {child: 'pod' ephemeral: true last_contact {seconds: ",
                                   ToUnixMillis(left) / 1000, "}}"));
  };
  EXPECT_EQ(Judge(after(59)).ToText(),
            "Not known to be whole: pod left without a handover, and may yet return.");
  EXPECT_EQ(Judge(after(61)).kind, Verdict::kWhole);
  Findings handed_over = after(1);
  handed_over.status.mutable_children(1)->set_retired(true);
  EXPECT_EQ(Judge(handed_over).kind, Verdict::kWhole);
}

TEST(Verdict, NoChildrenAreNotWhole) { EXPECT_EQ(Judge({}).kind, Verdict::kUnknown); }

TEST(Verdict, AChildOfAnotherShardIsNotKnownHere) {
  Findings findings = ParentWith("");
  findings.child = "a";
  findings.status.mutable_children(0)->set_other_shard(true);
  EXPECT_EQ(Judge(findings).ToText(), "Not known to be whole: another shard copies a.");
}

TEST(Verdict, AChildNeedsAParentOfItsShardAndCannotSpeakForWhatThatSkips) {
  Findings findings;
  findings.status.set_role("child");
  findings.status.add_parents()->set_other_shard(true);
  EXPECT_EQ(Judge(findings).ToText(),
            "Not known to be whole: no parent of this child's shard has connected.");
  v1::ReplicationStatus& owner = *findings.status.add_parents();
  owner.set_connected(true);
  owner.set_completion(1);
  EXPECT_EQ(Judge(findings).ToText(),
            "Whole: the parents have all that they ask for. Only they list what they skip.");
}

TEST(Verdict, ALossCountsAndDoesNotEndTheWaitForTheRest) {
  Findings findings = ParentWith("");
  findings.given_up.emplace_back();
  EXPECT_EQ(Judge(findings).kind, Verdict::kHasHoles);
  findings.pending.emplace_back();
  EXPECT_EQ(Judge(findings).kind, Verdict::kBehind);
}

}  // namespace
}  // namespace gapless::ctl
