#include <gmock/gmock.h>

#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "common/codec/checksum.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using absl::StrCat;
using testing::HasSubstr;

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

struct Attack {
  std::string text;   // The message.
  std::string cause;  // What the log must say.
};

std::string Bytes(const std::string& bytes) { return StrCat("'", absl::CEscape(bytes), "'"); }

std::string Repeat(int count, const std::string& text) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

std::string Definition(const std::string& metric, int dimensions) {
  std::string text = "definition { labels: " + Bytes(std::string(ChartLabels(metric).packed()));
  for (const SeriesName& series : ToWriteBatch(Rows(metric, 1, 1, dimensions)).series) {
    text += " dimensions: " + Bytes(std::string(series.dimension.packed()));
  }
  return text + " } ";
}

std::string BlockOf(DimensionId dimension, int64_t time) {
  return codec::EncodeBlocks({{dimension, {{FromUnixMillis(time), 1}}}}).front().bytes;
}

std::string AnswerWith(const std::string& block) {
  return "batch { answers { covered { before: 10 } blocks: " + Bytes(block) + " } }";
}

// Each of them is put where `format` has its %s.
void AddBadSpans(const absl::ParsedFormat<'s'>& format, std::vector<Attack>& attacks) {
  for (const std::string& span :
       {StrCat("after: -1 before: 0"), StrCat("after: 0 before: -1"), StrCat("after: 9 before: 1"),
        StrCat("before: ", kLargest), StrCat("after: ", kLargest, " before: ", kLargest),
        StrCat("after: ", -kLargest - 1, " before: ", kLargest)}) {
    attacks.push_back({absl::StrFormat(format, span), "is not a range of valid times"});
  }
}

// The child and the parent replicate throughout, beside the hostile stream.
class HostilePeerTest : public PairTest {
 protected:
  HostilePeerTest() {
    Collect(Rows("a", 1, rows_));
    Connect();
    Settle();
  }

  // A child called "test", whose part 0 has one dimension and has been announced.
  Endpoint& PlayChild() {
    Endpoint& end = cluster_.Connect(nullptr, &parent_).sender;
    SayHello(end);
    Say(end, "offer { child: 'test' path: 900 }");
    Say(end, "batch { resume { attempt: 1 } complete_behind: 0 announcements { " +
                 Definition("a", 1) + "extent { before: 10 } } }");
    return end;
  }

  Endpoint& PlayParent() {
    Endpoint& end = cluster_.Connect(&child_, nullptr).receiver;
    SayHello(end);
    Say(end, "subscribe { step: 10 }");
    return end;
  }

  void Say(Endpoint& from, const std::string& text) {
    from.Send(Parse(text));
    cluster_.RunFor(Millis(10));
  }

  void ExpectEnded(Endpoint& from, const Attack& attack) {
    SCOPED_TRACE(attack.text.substr(0, 200));
    ASSERT_TRUE(from.is_open());
    transcript_.Clear();
    Say(from, attack.text);
    EXPECT_FALSE(from.is_open());
    EXPECT_THAT(transcript_.text(), testing::ContainsRegex("logs: disconnected.*" + attack.cause));
    ExpectOthersUnharmed();
  }

  void ExpectOthersUnharmed() {
    ++rows_;
    Collect(Rows("a", rows_, rows_));
    ExpectCaughtUp();
    EXPECT_THAT(AtParent().counters.disconnects, testing::Each(0));
    EXPECT_EQ(parent_.store().stats().failures + child_.store().stats().failures, 0);
  }

  int rows_ = 10;
};

TEST_F(HostilePeerTest, ABadGreetingEndsItsStream) {
  const std::string sound = "hello { version: 1 oldest_version: 1 name: 'test' store_id: 900 ";
  for (const Attack& attack : std::vector<Attack>{
           {"batch {}", "must start with a hello"},
           {"hello { version: 9 oldest_version: 8 name: 'test' }", "upgrade the older"},
           {"hello { version: 1 }", "name"},
           {sound + "}", "names no run"},
           {sound + Repeat(1000, "runs {} ") + "}", "more than 16 runs"},
           {sound + "runs {} buffer_bytes: 1 }", "fewer than four"},
           {"zstd: 'x'", "against the agreement"}}) {
    ExpectEnded(cluster_.Connect(nullptr, &parent_).sender, attack);
  }
}

TEST_F(HostilePeerTest, ABadChildEndsOnlyItsOwnStream) {
  std::string flipped = BlockOf(0, 5);
  flipped[flipped.size() / 2] ^= 1;
  const auto frame = [](DimensionId dimension) {
    const std::vector<Sample> rows{{{PartId{0}, dimension}, {FromUnixMillis(11), 1}}};
    return codec::FrameEncoder().Encode(rows);
  };
  std::vector<Attack> attacks{
      {AnswerWith(flipped), "block"},
      {AnswerWith(BlockOf(0, 11)), "outside its range"},
      {AnswerWith(BlockOf(1, 5)), "never defined"},
      {"batch { frame: " + Bytes(frame(1)) + " }", "never defined"},
      {"batch { frame: " + Bytes(std::string(40, '\xff')) + " }", "frame"},
      {"batch { channel: 5 }", "no offered channel"},
      {"batch { revision: 1 complete_behind: 2 }", "impossible revisions"},
      {"batch { revision: 18446744073709551615 ahead: 1 }", "impossible revisions"},
      {"batch { announcements { " + Repeat(10'000, "changes {} ") + "} }", "more than 256 changes"},
      {"batch { answers { " + Repeat(10'000, "absences {} ") + "} }", "too many absences"},
      {"batch { announcements { part: 1 " + Definition("b", 65) + "} }", "more than 64 dim"},
      {"batch { announcements { " + Definition("b", 1) + "} }", "one id names two charts"},
      {"batch { announcements { part: 1 definition { labels: 'x' } } }", "label"},
      {"offer { channel: 1 child: 'test' path: 900 }", "offered twice"},
      {"offer { channel: 1 child: 'b' " + Repeat(10'000, "path: 1 ") + "}", "1 to 16 stores"},
      {"feedback {}", "cannot take this message"},
      {"hello {}", "a second hello"}};
  using Format = absl::ParsedFormat<'s'>;
  AddBadSpans(Format("batch { announcements { extent { %s } } }"), attacks);
  AddBadSpans(Format("batch { announcements { changes { span { %s } } } }"), attacks);
  AddBadSpans(Format("batch { answers { covered { %s } } }"), attacks);
  AddBadSpans(Format("batch { answers { absences { span { %s } } } }"), attacks);
  AddBadSpans(Format("batch { dropped { span { %s } } }"), attacks);
  for (const Attack& attack : attacks) ExpectEnded(PlayChild(), attack);
  EXPECT_THAT(parent_.Read("test"), testing::IsEmpty());
}

TEST_F(HostilePeerTest, ABlockThatLiesUnderATrueChecksumEndsItsStream) {
  const std::string block = BlockOf(0, 5);
  int lies = 0;
  for (size_t i = 0; i + codec::kChecksumBytes < block.size(); ++i) {
    std::string lying = block.substr(0, block.size() - codec::kChecksumBytes);
    lying[i] ^= 0x12;
    lying = codec::WithChecksum(std::move(lying));
    if (!codec::ReadBlockHeader(lying).ok() || codec::DecodeBlock(lying).ok()) continue;
    ++lies;
    ExpectEnded(PlayChild(), {AnswerWith(lying), "block"});
  }
  EXPECT_GT(lies, 0);
  EXPECT_THAT(parent_.Read("test"), testing::IsEmpty());
}

TEST_F(HostilePeerTest, AChartOfAllTimeCostsABoundedNumberOfRequests) {
  Endpoint& end = PlayChild();
  Say(end, StrCat("batch { clock: ", kLargest,
                  " announcements { extent { before: ", ToUnixMillis(kAllTime.before), " } } }"));
  EXPECT_EQ(AtParent("test").queue_size, 128);
  ExpectOthersUnharmed();
}

TEST_F(HostilePeerTest, ABadParentEndsOnlyItsOwnStream) {
  std::string flood;
  for (size_t part = 0; part <= 2 * kMaxRequestsInFlight; ++part) {
    absl::StrAppend(&flood, "requests { part: ", part, " } ");
  }
  std::vector<Attack> attacks{{"feedback { acknowledged: 1000 }", "not in flight"},
                              {StrCat("feedback { stamp: ", kLargest, " }"), "in the future"},
                              {"feedback { channels { completion: nan } }", "between 0 and 1"},
                              {"feedback { channels { " + flood + "} }", "more than 8192 requests"},
                              {"subscribe { step: 0 }", "no step"},
                              {"subscribe { step: -1 }", "no step"},
                              {"subscribe { step: 1 complete_revision: 5 }", "impossible progress"},
                              {"batch {}", "cannot take this message"}};
  AddBadSpans(absl::ParsedFormat<'s'>("feedback { channels { requests { span { %s } } } }"),
              attacks);
  for (const Attack& attack : attacks) ExpectEnded(PlayParent(), attack);
}

TEST_F(HostilePeerTest, ExtremeButLawfulNumbersAreServed) {
  Endpoint& end = PlayParent();
  Say(end, StrCat("subscribe { step: ", kLargest, " seen_revision: 18446744073709551615 }"));
  Say(end, StrCat("feedback { acknowledged: 1 held_micros: ", kLargest,
                  " channels { completion: 0 complete_until: ", kLargest,
                  " requests { slack: ", kLargest, " span { before: 1 } } } }"));
  EXPECT_THAT(transcript_.text(), HasSubstr("answer #0 (0,10] samples=10"));
  EXPECT_TRUE(end.is_open());
  ExpectOthersUnharmed();
}

}  // namespace
}  // namespace gapless::replication
