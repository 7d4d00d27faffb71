#pragma once
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <sys/types.h>

int renameat2(int from_directory, const char *from, int to_directory, const char *to, unsigned int flags);
int syncfs(int descriptor);
int sync_file_range(int descriptor, off_t offset, off_t count, unsigned int flags);

static const unsigned int FERRY_RENAME_NOREPLACE = 1;
static const unsigned int FERRY_SYNC_FILE_RANGE_WRITE = 2;
static const int FERRY_SEEK_DATA = 3;
static const int FERRY_O_PATH = 010000000;
static const int FERRY_F_SETSIG = 10;
static const int FERRY_F_SETLEASE = 1024;

/* `statfs` names both a type and a call, which Swift cannot tell apart. */
static inline int ferry_file_system_type(int descriptor, unsigned int *type) {
  struct statfs status;
  if (fstatfs(descriptor, &status) != 0) return -1;
  *type = (unsigned int)status.f_type;
  return 0;
}
