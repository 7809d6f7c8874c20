#include <vector>

#include "common/base/status.h"
#include "common/replication/bundle/framing.h"
#include "tests/fuzz/targets.h"
#include "tests/support/cluster/cluster.h"

namespace gapless {
namespace {

// Merges pieces of the input into the records of `file`, and gives them sound checksums again.
std::string Meddle(std::string_view file, FuzzInput& input) {
  replication::RecordReader reader("file");
  replication::RecordWriter writer;
  std::string changed;
  for (reader.Feed(file); auto record = reader.Next().value();) {
    const uint8_t choice = input.Byte() % 4;
    if (choice == 1) continue;
    if (choice == 2 && record->has_batch()) {
      std::string batch =
          replication::ZstdDecompress(record->batch(), replication::kMaxMessageBytes).value();
      batch += input.Piece();
      batch[input.Byte() % batch.size()] ^= static_cast<char>(input.Byte());
      record->set_batch(replication::ZstdCompress(batch).value());
    }
    if (choice == 3) std::ignore = record->MergeFromString(std::string(input.Piece()));
    changed += writer.Write(*record);
  }
  return changed;
}

}  // namespace

// Whatever a bundle or a receipt says, no store fails, and the child's samples stay.
void FuzzBundle(std::string_view input) {
  Cluster cluster;
  Machine& child = cluster.Add("edge", {.max_batch_bytes = 60});
  Machine& parent = cluster.Add("hub", {.offers_all_children = true});
  child.Start();
  parent.Start();
  for (const int64_t second : {1, 2, 9000}) {
    const Time time = FromUnixMillis(1'700'000'000'000 + second * 1000);
    GAPLESS_CHECK(child.Write(std::vector<Datum>{{"a", 0, time, 1}, {"b", 0, time, 3}}).ok());
  }
  const std::vector<Datum> collected = child.Read("edge");

  parent.TakeBundle(input).IgnoreError();
  child.TakeReceipt(input).IgnoreError();
  FuzzInput choices(input);
  for (int round = 0; round < 2; ++round) {
    const auto receipt = parent.TakeBundle(Meddle(child.MakeBundle("hub").value(), choices));
    if (receipt.ok()) child.TakeReceipt(Meddle(*receipt, choices)).IgnoreError();
  }
  for (Machine* machine : {&child, &parent}) {
    GAPLESS_CHECK(machine->store().stats().failures == 0);
    machine->node().Status();
    machine->Crash();
    machine->Start();
    GAPLESS_CHECK(machine->store().stats().damage.ok());
  }
  GAPLESS_CHECK(child.Read("edge") == collected);
}

}  // namespace gapless
