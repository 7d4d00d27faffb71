#pragma once
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <sys/types.h>

/* Swift's Glibc module does not expose these functions and constants. */
int renameat2(int from_directory, const char *from, int to_directory, const char *to, unsigned int flags);
int syncfs(int descriptor);
ssize_t fgetxattr(int descriptor, const char *name, void *value, size_t size);
int sync_file_range(int descriptor, off_t offset, off_t count, unsigned int flags);

static const unsigned int FERRY_RENAME_NOREPLACE = 1;
static const unsigned int FERRY_SYNC_FILE_RANGE_WRITE = 2;
static const int FERRY_SEEK_DATA = 3;
static const int FERRY_O_PATH = 010000000;
static const int FERRY_F_SETSIG = 10;
static const int FERRY_F_SETLEASE = 1024;

/* glibc declares pwritev2 only under _GNU_SOURCE. */
extern ssize_t ferry_pwritev2(int descriptor, const void *parts, int count, off_t offset, int flags) __asm__("pwritev2");

/* Writes at the end of the file, using RWF_APPEND. Returns the number of bytes written, or -1. */
static inline ssize_t ferry_append(int descriptor, const void *bytes, size_t count, off_t offset) {
  const int rwf_append = 0x10;
  const struct { const void *bytes; size_t count; } part = {bytes, count};
  return ferry_pwritev2(descriptor, &part, 1, offset, rwf_append);
}

/* Stores the file system's magic number in `type`, and returns 0 or -1. It is written in C because `statfs`
   names both a type and a function, which Swift cannot distinguish. */
static inline int ferry_file_system_type(int descriptor, unsigned int *type) {
  struct statfs status;
  if (fstatfs(descriptor, &status) != 0) return -1;
  *type = (unsigned int)status.f_type;
  return 0;
}
