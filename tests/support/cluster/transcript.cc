#include "tests/support/cluster/transcript.h"

#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "tests/support/parts.h"

namespace gapless {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr std::string_view kIndent = "\n             ";

std::string ToText(const v1::Span& span) {
  return StrCat("(", span.after(), ",", span.before(), "]");
}

std::string ToText(v1::GapReason reason) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::GapReason_Name(reason), "GAP_REASON_"));
}

std::string ToText(const v1::Absence& absence) {
  return StrCat(ToText(absence.span()), " ", ToText(absence.reason()));
}

std::string Item(std::string_view kind, uint32_t chart) {
  return StrCat(ToAbsl(kIndent), ToAbsl(kind), " #", chart, " ");
}

std::string ToText(const v1::Hello& hello) {
  std::string text = "hello";
  for (const int capability : hello.capabilities()) {
    const std::string& name = v1::Capability_Name(capability);
    StrAppend(&text, " ", absl::AsciiStrToLower(absl::StripPrefix(name, "CAPABILITY_")));
  }
  return text;
}

std::string ToText(const v1::PassMark& pass) {
  return pass.revision() == 0 ? "" : StrCat(" pass=", pass.revision(), "#", pass.next_part());
}

std::string ToText(const v1::Subscribe& subscribe) {
  const uint64_t priority = subscribe.priority_revision();
  return StrCat("subscribe channel=", subscribe.channel(),
                " complete=", subscribe.complete_revision(), " seen=", subscribe.seen_revision(),
                priority == 0 ? "" : StrCat(" priority=", priority), ToText(subscribe.pass()),
                subscribe.start_streaming() ? " start_streaming" : "",
                subscribe.announce_all() ? " announce_all" : "");
}

std::string ToText(const v1::Announcement& announcement) {
  std::string text = Item("announce", announcement.part()) + ToText(announcement.extent());
  if (announcement.has_definition()) {
    const v1::Definition& definition = announcement.definition();
    const Labels labels = Labels::FromPacked(definition.labels()).value_or(Labels());
    StrAppend(&text, " is ", ToAbsl(labels.Get(kNameLabel)), "/", definition.number(),
              " dimensions=", definition.dimensions_size(),
              definition.is_priority() ? " priority" : "");
  }
  for (const v1::Change& change : announcement.changes()) {
    StrAppend(&text, " changed ", ToText(change.span()), "@", change.revision());
  }
  return announcement.streaming() ? text + " streaming" : text;
}

std::string ToText(const v1::Answer& answer) {
  size_t samples = 0;
  for (const std::string& block : answer.blocks()) {
    samples += codec::ReadBlockHeader(block).value_or(codec::BlockHeader()).samples;
  }
  std::string text =
      StrCat(Item("answer", answer.part()), ToText(answer.covered()), " samples=", samples);
  if (answer.has_held()) StrAppend(&text, " held=", answer.held().samples());
  for (const v1::Absence& absence : answer.absences()) StrAppend(&text, " lacks ", ToText(absence));
  if (answer.rest() != v1::GAP_REASON_UNSPECIFIED)
    StrAppend(&text, " rest=", ToText(answer.rest()));
  return text;
}

std::string ToText(const std::vector<Sample>& rows) {
  std::map<PartId, std::pair<TimeRange, size_t>> charts;
  for (const auto& [series, point] : rows) {
    auto& [range, samples] = charts[series.part];
    range = range.Hull(TimeRange::Closed(point.time, point.time));
    ++samples;
  }
  std::string text;
  for (const auto& [id, chart] : charts) {
    StrAppend(&text, Item("live", Raw(id)), gapless::ToText(chart.first),
              " samples=", chart.second);
  }
  return text;
}

std::string ToText(const v1::Batch& batch, codec::FrameDecoder& decoder) {
  std::string text = StrCat("batch channel=", batch.channel(), " revision=", batch.revision());
  if (batch.has_resume()) text += " resume";
  if (batch.resume().has_shared_revision()) {
    StrAppend(&text, " shared=", batch.resume().shared_revision());
  }
  if (batch.has_complete_behind()) {
    StrAppend(&text, " complete=", batch.revision() - batch.complete_behind());
  }
  if (batch.has_priority_behind()) {
    StrAppend(&text, " priority=", batch.revision() - batch.priority_behind());
  }
  text += ToText(batch.pass());
  if (const v1::Deferral& deferral = batch.deferral(); batch.has_deferral()) {
    StrAppend(&text, " deferral=", ToText(deferral.reason()));
    if (deferral.has_after()) StrAppend(&text, " after=", deferral.after());
  }
  for (const v1::Announcement& announcement : batch.announcements()) text += ToText(announcement);
  if (!batch.frame().empty()) {
    text += ToText(decoder.Decode(batch.frame()).value_or(SampleList()).samples);
  }
  for (const v1::Answer& answer : batch.answers()) text += ToText(answer);
  for (const v1::Absence& dropped : batch.dropped()) {
    StrAppend(&text, ToAbsl(kIndent), "dropped ", ToText(dropped));
  }
  return text;
}

std::string ToText(const v1::Feedback& feedback) {
  std::string text = StrCat("feedback acknowledged=", feedback.acknowledged());
  for (const v1::ChannelFeedback& channel : feedback.channels()) {
    if (feedback.channels_size() > 1 || channel.channel() != 0) {
      StrAppend(&text, " channel=", channel.channel());
    }
    if (channel.has_completion()) {
      absl::StrAppendFormat(&text, " completion=%g", channel.completion());
    }
    if (channel.withdraw()) text += " withdraw";
    if (channel.start_streaming()) text += " start_streaming";
    for (const v1::RangeRequest& request : channel.requests()) {
      StrAppend(&text, Item("request", request.part()), ToText(request.span()),
                request.start_streaming() ? " start_streaming" : "",
                request.has_held() ? StrCat(" held=", request.held().samples()) : "");
    }
  }
  return text;
}

std::string PartName(const std::string& labels, uint32_t number) {
  return StrCat(ToAbsl(Labels::FromPacked(labels).value_or(Labels()).Get(kNameLabel)), "/", number);
}

std::string ToText(const v1::Errand& errand) {
  std::string text = StrCat("errand ", errand.child(), " reached=", errand.reached().revision());
  if (errand.has_list_from()) StrAppend(&text, " list_from=", errand.list_from());
  for (const v1::Ask& ask : errand.asks()) {
    StrAppend(&text, ToAbsl(kIndent), "ask ", PartName(ask.labels(), ask.number()), " ",
              ToText(ask.span()), " held=", ask.held().samples());
  }
  return text;
}

std::string ToText(const v1::Delivery& delivery) {
  const v1::Standing& standing = delivery.standing();
  std::string text = StrCat("delivery revision=", standing.mark().revision());
  if (standing.has_upstream()) StrAppend(&text, " complete=", standing.complete_revision());
  for (const v1::Standing::Nameless& gap : standing.nameless()) {
    StrAppend(&text, " lacks ", ToText(gap.span()), " ", ToText(gap.reason()));
  }
  for (const v1::Listed& listed : delivery.listed()) {
    StrAppend(&text, ToAbsl(kIndent), "listed ",
              PartName(listed.definition().labels(), listed.definition().number()), " ",
              ToText(listed.held()));
    for (const v1::Listed::Gap& gap : listed.gaps()) {
      StrAppend(&text, " lacks ", ToText(gap.span()), " ", ToText(gap.reason()));
    }
  }
  for (const v1::Reply& reply : delivery.replies()) {
    text += reply.has_answer() ? ToText(reply.answer())
                               : StrCat(ToAbsl(kIndent), reply.differs() ? "differs" : "unknown");
    if (reply.prospect() == v1::Reply::PROSPECT_UNDECIDED) text += " undecided";
    if (reply.prospect() == v1::Reply::PROSPECT_FETCHING) text += " fetching";
  }
  return text;
}

// Any message but a batch.
std::string ToText(const replication::Message& message) {
  switch (message.body_case()) {
    case replication::Message::kHello:
      return ToText(message.hello());
    case replication::Message::kOffer:
      return StrCat("offer channel=", message.offer().channel(), " ", message.offer().child());
    case replication::Message::kSubscribe:
      return ToText(message.subscribe());
    case replication::Message::kFeedback:
      return ToText(message.feedback());
    case replication::Message::kErrand:
      return ToText(message.errand());
    case replication::Message::kDelivery:
      return ToText(message.delivery());
    default:
      return message.ShortDebugString();
  }
}

std::string NameOf(const Endpoint& endpoint) {
  return endpoint.machine() == nullptr ? "test" : endpoint.machine()->name();
}

}  // namespace

std::string ToText(TimeRange range) {
  return StrCat("(", ToUnixMillis(range.after), ",", ToUnixMillis(range.before), "]");
}

std::string ToText(const IntervalMap<GapReason>& gaps) {
  return absl::StrJoin(gaps, ", ", [](std::string* out, const auto& gap) {
    StrAppend(out, ToText(gap.range), " ", ToText(static_cast<v1::GapReason>(gap.value)));
  });
}

Transcript::Transcript(Cluster& cluster) : cluster_(cluster), start_(cluster.now()) {
  cluster.observers().push_back(this);
}

Transcript::~Transcript() { std::erase(cluster_.observers(), this); }

void Transcript::Remark(std::string_view remark) { StrAppend(&text_, "# ", ToAbsl(remark), "\n"); }

void Transcript::AddLine(std::string_view speaker, std::string_view line) {
  absl::StrAppendFormat(&text_, "%8d %s: %s\n", (cluster_.now() - start_) / Millis(1),
                        ToAbsl(speaker), ToAbsl(line));
}

void Transcript::OnSend(const Endpoint& from, const Packet& packet) {
  const replication::Message& message = packet.plain;
  const std::string text =
      message.has_batch()
          ? ToText(message.batch(), decoders_[{from.id(), message.batch().channel()}])
          : ToText(message);
  AddLine(StrCat(NameOf(from), " > ", NameOf(from.peer())),
          packet.is_compressed ? "zstd " + text : text);
}

void Transcript::OnNotice(const Machine& machine, const replication::Notice& notice) {
  if (!notice.is_fault) return;
  AddLine(machine.name() + " logs",
          StrCat(ToAbsl(notice.message), notice.detail.empty() ? "" : ": ", ToAbsl(notice.detail)));
}

void Transcript::OnRest(Machine& machine) {
  if (!shows_gaps || !machine.is_up()) return;
  const store::ReadView view = machine.store().Read().value();
  for (const auto& [child, child_store] : view.children()) {
    const auto show = [&](const std::string& name, const IntervalMap<GapReason>& spans) {
      const std::string gaps = ToText(spans);
      if (std::exchange(gaps_[{machine.name(), name}], gaps) == gaps) return;
      AddLine(StrCat(machine.name(), " lacks of ", name), gaps.empty() ? "nothing" : gaps);
    };
    for (store::Part* part : PartsOf(child_store)) {
      show(StrCat(child, "'s ",
                  PartName(std::string(part->chart().labels.packed()), part->number())),
           part->ledger().Gaps(kAllTime));
    }
    IntervalMap<GapReason> nameless;
    nameless.Set(child_store.AwaitedSpan(), GapReason::kAtSibling);
    for (const auto& [range, dropped] : child_store.state().dropped)
      nameless.Set(range, dropped.reason);
    show(child, nameless);
  }
}

}  // namespace gapless
