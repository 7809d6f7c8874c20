#include "common/process/memory.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <list>
#include <new>
#include <system_error>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/base/units.h"
#include "common/process/process_stats.h"

namespace gapless::process {
namespace {

class MemoryLimitTest : public testing::Test {
 protected:
  ~MemoryLimitTest() override { std::filesystem::remove_all(root_); }

  void Put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  const std::filesystem::path root_ = absl::StrCat(testing::TempDir(), "/memory-", getpid());
};

TEST_F(MemoryLimitTest, IsTheLowestOfAGroupAndItsAncestors) {
  Put("proc/self/cgroup", "0::/system.slice/gapless.service\n");
  Put("sys/fs/cgroup/system.slice/gapless.service/memory.max", "max\n");
  EXPECT_EQ(MemoryLimit(root_), MemoryLimit(root_ / "none"));
  Put("sys/fs/cgroup/system.slice/memory.max", "1048576\n");
  EXPECT_EQ(MemoryLimit(root_), kMiB);
}

TEST_F(MemoryLimitTest, IsFoundInAContainerWithVersion1) {
  Put("proc/self/cgroup", "5:cpu:/\n4:memory:/kubepods/pod:1\n0::/\n");
  Put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2097152\n");
  EXPECT_EQ(MemoryLimit(root_), 2 * kMiB);
}

void FailOnAThread(LogFormat format, void (*fail)()) {
  ExitWhenOutOfMemory(format);
  std::thread(fail).join();
}

void AbortWith(int error) {
  errno = error;
  std::abort();
}

// An answer of remote read has this shape: many pieces, and a small one that is put before them
// last.
TEST(Allocator, ReturnsWhatAThreadHasFreedBelowASmallChunk) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer has an allocator of its own";
#endif
  ConfigureAllocator(/*heaps=*/2);
  std::thread([] {
    const auto anonymous_bytes = [] { return ReadProcessStats().value().anonymous_bytes; };
    const uint64_t idle = anonymous_bytes();
    std::list<std::string> pieces(600, std::string(60'000, 'x'));
    EXPECT_GT(anonymous_bytes(), idle + 30 * kMiB);
    pieces.emplace_front();
    // These fill the thread's cache, which would otherwise take the small chunk.
    pieces.erase(std::next(pieces.begin()), std::next(pieces.begin(), 20));
    pieces.clear();
    ReturnFreedMemory();
    EXPECT_LT(anonymous_bytes(), idle + 4 * kMiB);
  }).join();
}

TEST(OutOfMemoryDeathTest, AnExceptionEndsWithOneLine) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const testing::ExitedWithCode failure(1);
  EXPECT_EXIT(FailOnAThread(LogFormat::kText, [] { throw std::bad_alloc(); }), failure,
              "^time=[-0-9]{10}T[:.0-9]{12}Z level=error msg=\"out of memory[^\n]*\"\n$");
  EXPECT_EXIT(FailOnAThread(LogFormat::kText,
                            [] { throw std::system_error(EAGAIN, std::generic_category()); }),
              failure, "a thread cannot start");
}

TEST(OutOfMemoryDeathTest, OnlyAnAbortAfterAFailedMallocEndsWithOneLine) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer overwrites errno before it calls a signal handler";
#endif
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(FailOnAThread(LogFormat::kJson, [] { AbortWith(ENOMEM); }),
              testing::ExitedWithCode(1),
              R"(^\{"time":"[^"]*Z","level":"error","msg":"out of memory[^"]*"\})");
  EXPECT_EXIT(FailOnAThread(LogFormat::kText, [] { AbortWith(0); }),
              testing::KilledBySignal(SIGABRT), "");
}

}  // namespace
}  // namespace gapless::process
