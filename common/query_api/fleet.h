#pragma once

#include "common/replication/shard.h"

namespace gapless::store {
class Store;
}
namespace gapless::replication {
class PresenceBoard;
}

namespace gapless::query_api {

// A store, and what its service knows of the children beyond it.
struct Fleet {
  store::Store& store;
  const replication::PresenceBoard& board;
  replication::Shard shard;
};

}  // namespace gapless::query_api
