#pragma once

#include <cstddef>

#include "common/replication/environment.h"

namespace gapless {

class Endpoint;
class Machine;

// A message on its way.
struct Packet {
  std::string bytes;
  replication::Message plain;  // Decompressed, for observers.
  bool is_compressed = false;
};

// Watches a cluster. A store is locked during every call but OnRest.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void OnSend(const Endpoint& /*from*/, const Packet& /*packet*/) {}
  // The machine's node is about to take the message.
  virtual void OnTake(const Endpoint& /*at*/, const Packet& /*packet*/) {}
  virtual void OnNotice(const Machine& /*machine*/, const replication::Notice& /*notice*/) {}
  virtual void OnDiskWrite(const Machine& /*machine*/) {}
  // The machine has started, stepped or been edited, and may have died of it.
  virtual void OnRest(Machine& /*machine*/) {}
};

}  // namespace gapless
