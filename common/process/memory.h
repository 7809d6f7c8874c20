#pragma once

#include <cstdint>
#include <filesystem>

#include "common/base/log.h"

namespace gapless::process {

// The machine's memory, or the lowest limit of the control groups that this process is in.
// `root` has the directories proc and sys.
uint64_t MemoryLimit(const std::filesystem::path& root = "/");

// Call it at start-up. Without it, ReturnFreedMemory can miss most of what was freed. Each heap
// keeps the most that its threads ever needed, so ask for no more than threads work at once.
void ConfigureAllocator(int heaps);
// Gives the system the pages that the allocator keeps for later. It takes up to some milliseconds.
void ReturnFreedMemory();

// From now on, a failed allocation in any thread logs one line and ends the process with the exit
// code 1. RocksDB and gRPC cannot survive an exception, and what was confirmed is on the disk.
void ExitWhenOutOfMemory(LogFormat format);

}  // namespace gapless::process
