#include "tests/support/cluster/machine.h"

#include "common/base/status.h"
#include "common/replication/bundle/importer.h"
#include "common/replication/bundle/receipt.h"
#include "common/replication/bundle/writer.h"
#include "common/store/child_store.h"
#include "common/store/priority.h"
#include "tests/support/cluster/cluster.h"

namespace gapless {

Machine::Machine(Cluster& cluster, std::string name, std::string address,
                 replication::ReplicationConfig initial)
    : config(std::move(initial)),
      cluster_(cluster),
      name_(std::move(name)),
      address_(std::move(address)) {}

void Machine::Start() {
  GAPLESS_CHECK(!is_up());
  disk.next_write = [this] { return NextWrite(); };
  auto store = store::Store::Open(
      disk, {name_, [this] { return cluster_.NewId(); }, [this] { return wall_clock; },
             /*collects=*/!config.offers_all_children, cache});
  GAPLESS_CHECK(store.ok() || absl::IsUnavailable(store.status()));
  if (store.ok()) {
    store_ = *std::move(store);
    link_bytes_at_start_ = link_bytes;
    store::ChoosePriorityParts(*store_, name_, priority).IgnoreError();
    node_ = std::make_unique<replication::Node>(*store_, config,
                                                static_cast<replication::Environment&>(*this));
    housekeeper_ = std::make_unique<maintenance::Housekeeper>(*store_, disk, housekeeping);
    wake_at_ = Now();
  }
  Rest();
}

void Machine::Crash(Millis silence) {
  housekeeper_.reset();
  node_.reset();
  store_.reset();
  inbox_.clear();
  wake_at_.reset();
  is_dying_ = false;
  cluster_.CloseAllOf(*this, silence);
}

void Machine::Stall(Millis duration) { stalled_until_ = Now() + duration; }

void Machine::Do(absl::FunctionRef<void()> work) {
  if (!is_up()) return;
  work();
  wake_at_ = Now();
  Rest();
}

void Machine::KeepHouse() {
  Do([&] { housekeeper_->Tick(wall_clock, Now()); });
}

void Machine::Purge() {
  Do([&] { housekeeper_->Purge([] { return false; }).IgnoreError(); });
}

void Machine::Erase(bool cleans_files) {
  const auto has_work = [](const auto& child) {
    const store::Erasure& erasure = child.second.state().erasure;
    return erasure.next || erasure.has_samples_in_files || erasure.has_labels_in_files;
  };
  if (!is_up() || std::ranges::none_of(store_->Read().value().children(), has_work)) return;
  Do([&] {
    maintenance::Eraser eraser(*store_, /*keeps_samples=*/true);
    if (eraser.Tick(Now(), /*at_once=*/true).value_or(false) && cleans_files) {
      eraser.CleanFiles().IgnoreError();
    }
  });
}

void Machine::Recover() {
  if (!is_up() || (store_->stats().damage.ok() && store_->stats().fault.ok())) return;
  Do([&] {
    store_->SetAsideBadBlocks();
    store_->Recover();
  });
}

MemoryDisk::Outcome Machine::NextWrite() {
  if (is_dying_) return MemoryDisk::Outcome::kFailedAndLost;
  busy_until_ = Now() + sync_time;
  for (Observer* observer : cluster_.observers()) observer->OnDiskWrite(*this);
  if (!write_fault || write_fault->writes_before-- > 0) return MemoryDisk::Outcome::kSynced;
  const WriteFault fault = *std::exchange(write_fault, std::nullopt);
  is_dying_ = fault.is_fatal;
  return fault.outcome;
}

void Machine::Rest() {
  // The write that reopens or repairs a store may fail too, and only another try brings it back.
  for (int tries = 0; tries < 2 && is_up() && !is_dying_ && !store_->Read().ok(); ++tries) {
    store_->Recover();
  }
  if (is_dying_) Crash();
  // Observers see all that is on the disk.
  disk.reads_fail = false;
  for (Observer* observer : cluster_.observers()) observer->OnRest(*this);
  disk.reads_fail = true;
}

absl::Status Machine::Transact(const std::function<absl::Status(store::WriteTxn&)>& edit) {
  if (!is_up()) return absl::UnavailableError("the machine is down");
  const absl::Status status = [&] {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_->Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    transaction_ = &transaction;
    absl::Status edited = edit(transaction);
    transaction_ = nullptr;
    if (absl::IsDataLoss(edited)) transaction.Abandon(edited);
    GAPLESS_RETURN_IF_ERROR(edited);
    return transaction.Commit();
  }();
  wake_at_ = Now();
  Rest();
  return status;
}

absl::Status Machine::Edit(std::string_view child,
                           const std::function<absl::Status(store::ChildStore&)>& edit) {
  return Transact([&](store::WriteTxn& transaction) {
    store::ChildStore* child_store = transaction.Find(child);
    return child_store == nullptr ? absl::NotFoundError("no such child") : edit(*child_store);
  });
}

absl::StatusOr<WriteResult> Machine::Write(std::span<const Datum> data, Time live_after) {
  WriteResult result;
  GAPLESS_RETURN_IF_ERROR(Transact([&](store::WriteTxn& transaction) {
    GAPLESS_ASSIGN_OR_RETURN(
        result,
        transaction.FindOrAdd(name_).Ingest(
            ToWriteBatch(data), {.live_after = live_after, .priority = priority, .now = Now()}));
    return absl::OkStatus();
  }));
  return result;
}

absl::Status Machine::Seal(std::string_view child) {
  return Edit(child, [](store::ChildStore& child_store) {
    for (bool has_ended = false; !has_ended;) {
      GAPLESS_ASSIGN_OR_RETURN(has_ended, child_store.Seal(codec::kMaxBlockSamples));
    }
    return absl::OkStatus();
  });
}

std::vector<Datum> Machine::Read(std::string_view child) {
  const store::ReadView view = store_->Read().value();
  const store::ChildStore* child_store = view.Find(child);
  return child_store == nullptr ? std::vector<Datum>() : ReadData(*child_store);
}

absl::Status Machine::SetMetering(store::Metering metering) {
  absl::Status status = absl::UnavailableError("the machine is down");
  Do([&] { status = node_->SetMetering(metering); });
  return status;
}

absl::StatusOr<std::string> Machine::MakeBundle(const std::string& parent) {
  const auto make = [&]() -> absl::StatusOr<std::string> {
    GAPLESS_ASSIGN_OR_RETURN(auto writer,
                             replication::BundleWriter::Begin(*store_, parent, config, wall_clock));
    for (std::string bundle;;) {
      GAPLESS_ASSIGN_OR_RETURN(const std::string piece, writer.Next());
      if (piece.empty()) return bundle;
      bundle += piece;
    }
  };
  absl::StatusOr<std::string> bundle = absl::UnavailableError("the machine is down");
  Do([&] { bundle = make(); });
  return bundle;
}

absl::StatusOr<std::string> Machine::TakeBundle(std::string_view bundle) {
  replication::RecordReader reader("bundle");
  replication::BundleImporter importer("a stick", /*only_child=*/"");
  for (reader.Feed(bundle);;) {
    GAPLESS_ASSIGN_OR_RETURN(const auto record, reader.Next());
    if (!record) break;
    absl::Status status = absl::UnavailableError("the machine is down");
    Do([&] { status = node_->Import(importer, *record); });
    GAPLESS_RETURN_IF_ERROR(status);
  }
  GAPLESS_RETURN_IF_ERROR(reader.Finish());
  return importer.receipt();
}

absl::Status Machine::TakeReceipt(std::string_view receipt) {
  absl::Status status = absl::UnavailableError("the machine is down");
  Do([&] { status = replication::TakeReceipt(*store_, receipt).status(); });
  return status;
}

void Machine::Arrive(Endpoint& endpoint, Endpoint::Event event) {
  inbox_.push_back({&endpoint, std::move(event), cluster_.now()});
}

std::optional<Instant> Machine::next_step() const {
  const std::optional<Instant> due = inbox_.empty() ? wake_at_ : cluster_.now();
  if (!due) return std::nullopt;
  return std::max({*due, stalled_until_, busy_until_});
}

replication::StreamEvent Machine::HandOver(Arrival arrival) {
  const replication::StreamId id = arrival.endpoint->id();
  if (auto* opened = std::get_if<replication::StreamOpened>(&arrival.event))
    return {id, std::move(*opened)};
  if (auto* why = std::get_if<replication::Disconnect>(&arrival.event))
    return {id, std::move(*why)};
  const Packet& packet = std::get<Packet>(arrival.event);
  for (Observer* observer : cluster_.observers()) observer->OnTake(*arrival.endpoint, packet);
  replication::MessageReceived received{.bytes = packet.bytes.size(), .arrived = arrival.time};
  GAPLESS_CHECK(received.message.ParseFromString(packet.bytes));
  return {id, std::move(received)};
}

void Machine::Step() {
  std::vector<replication::StreamEvent> events;
  for (; !inbox_.empty() && events.size() < events_per_step; inbox_.pop_front()) {
    events.push_back(HandOver(std::move(inbox_.front())));
  }
  wake_at_ = node_->Step(events);
  Rest();
}

Instant Machine::Now() { return std::max(cluster_.now(), busy_until_); }

void Machine::Send(replication::StreamId stream, replication::Message message) {
  if (!is_dying_) cluster_.EndpointOf(stream).Send(message);
}

void Machine::Close(replication::StreamId stream, const replication::Disconnect& why) {
  back_at = Now() + why.back_in;
  cluster_.EndpointOf(stream).Close();
}

size_t Machine::Waiting(replication::StreamId stream) {
  visited_streams.insert(stream);

  size_t bytes = 0;
  for (const Arrival& arrival : inbox_) {
    const auto* packet = std::get_if<Packet>(&arrival.event);
    if (packet != nullptr && arrival.endpoint->id() == stream) bytes += packet->bytes.size();
  }
  return bytes;
}

void Machine::Report(const replication::Notice& notice) {
  if (is_dying_) return;
  for (Observer* observer : cluster_.observers()) observer->OnNotice(*this, notice);
}

absl::StatusOr<std::string> Machine::Compress(std::string_view bytes, std::string_view history) {
  if (compressor_fails) return absl::InternalError("the compressor is broken");
  return replication::ZstdCompress(bytes, history);
}

}  // namespace gapless
