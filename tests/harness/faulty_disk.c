// For LD_PRELOAD. Three files steer it:
//   FAULTY_DISK_FULL  While it exists, writes below FAULTY_DISK_DIRECTORY fail.
//   FAULTY_DISK_SLOW  "MILLIS TEXT": each sync of a file whose path contains TEXT takes that long.
//   FAULTY_DISK_BAD   "OFFSET TEXT": a read of that byte of such a file fails with EIO.
#define _GNU_SOURCE

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kSliceMillis = 50 };

static bool PathContains(int file, const char* text) {
  char link[32];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, text) != NULL;
}

static bool IsFull(int file) {
  const int earlier = errno;
  const bool is_full = access(getenv("FAULTY_DISK_FULL"), F_OK) == 0 && PathContains(file, getenv("FAULTY_DISK_DIRECTORY"));
  errno = is_full ? ENOSPC : earlier;
  return is_full;
}

// The number in a steering file, if its text applies to `file`. Otherwise -1.
static long Setting(const char* variable, int file) {
  const int earlier = errno;
  FILE* setting = fopen(getenv(variable), "re");
  errno = earlier;
  if (setting == NULL) return -1;
  long number = 0;
  char text[PATH_MAX] = "";
  if (fscanf(setting, "%ld %4095[^\n]", &number, text) != 2) abort();
  fclose(setting);
  return PathContains(file, text) ? number : -1;
}

// The setting is read again and again, so that lowering it frees a sync that waits.
static void Delay(int file) {
  for (int waited = 0; waited < Setting("FAULTY_DISK_SLOW", file); waited += kSliceMillis) {
    usleep(kSliceMillis * 1000);
  }
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
  const long bad = Setting("FAULTY_DISK_BAD", file);
  if (bad < offset || bad >= offset + (off_t)size) {
    return syscall(SYS_pread64, file, bytes, size, offset);
  }
  errno = EIO;
  return -1;
}

ssize_t pread64(int file, void* bytes, size_t size, off_t offset) {
  return pread(file, bytes, size, offset);
}

ssize_t write(int file, const void* bytes, size_t size) {
  return IsFull(file) ? -1 : syscall(SYS_write, file, bytes, size);
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  return IsFull(file) ? -1 : syscall(SYS_pwrite64, file, bytes, size, offset);
}

int fsync(int file) {
  Delay(file);
  return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
  Delay(file);
  return syscall(SYS_fdatasync, file);
}
