#pragma once

// glibc declares this function and `struct ucred` only under _GNU_SOURCE.
extern int ferry_spawn_close_from(void *actions, int from) __asm__("posix_spawn_file_actions_addclosefrom_np");

// This struct has the layout of `struct ucred`, which the SO_PEERCRED socket option fills in.
struct ferry_peer_credentials {
  int process;
  unsigned int user;
  unsigned int group;
};
