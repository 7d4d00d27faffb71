// Gives each device of the guest its own Bluetooth adapter. Every program of a device preloads it.
//
// Linux offers Bluetooth only in the first network namespace, and shows every adapter to every bluetoothd. So
// Bluetooth sockets are made in that namespace, and management events about other adapters are filtered out.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HCI_PROTOCOL = 1, INDEX_OFFSET = 2, NO_INDEX = 0xFFFF };

static void hide_other_adapters(int descriptor) {
  // An event's index is little-endian, and a filter reads big-endian.
  unsigned own = (unsigned)atoi(getenv("RADIO_ADAPTER")) << 8;
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, INDEX_OFFSET),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NO_INDEX, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_STMT(BPF_RET | BPF_K, 0xFFFFFFFF),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0) abort();
}

int socket(int family, int type, int protocol) {
  if (family != AF_BLUETOOTH) return (int)syscall(SYS_socket, family, type, protocol);
  int own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
  int first = open("/proc/1/ns/net", O_RDONLY | O_CLOEXEC);
  if (setns(first, CLONE_NEWNET) != 0) abort();
  int descriptor = (int)syscall(SYS_socket, family, type, protocol);
  int cause = errno;
  if (setns(own, CLONE_NEWNET) != 0) abort();
  close(own);
  close(first);
  if (descriptor >= 0 && protocol == HCI_PROTOCOL) hide_other_adapters(descriptor);
  errno = cause;
  return descriptor;
}
