// Delays btvirt's reports of advertisements. Only btvirt preloads it.
//
// A real radio hears an advertisement again and again. btvirt reports it once, in the instant that a scan starts,
// and the kernel ignores reports until it has noted that start.
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { EVENT_PACKET = 0x04, LE_EVENT = 0x3E, EXTENDED_REPORT = 0x0D, DELAY_MICROSECONDS = 100000 };

static int starts_with(const struct iovec *part, unsigned char byte) {
  return part->iov_len > 0 && *(const unsigned char *)part->iov_base == byte;
}

// btvirt writes an event in three parts: the packet's type, the event's header and its parameters.
ssize_t writev(int descriptor, const struct iovec *parts, int count) {
  if (count == 3 && starts_with(&parts[0], EVENT_PACKET) && starts_with(&parts[1], LE_EVENT) &&
      starts_with(&parts[2], EXTENDED_REPORT))
    usleep(DELAY_MICROSECONDS);
  return syscall(SYS_writev, descriptor, parts, count);
}
