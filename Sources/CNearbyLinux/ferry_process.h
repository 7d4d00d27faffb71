#pragma once

// glibc declares these only under _GNU_SOURCE.
extern int ferry_spawn_close_from(void *actions, int from) __asm__("posix_spawn_file_actions_addclosefrom_np");

// What SO_PEERCRED fills in.
struct ferry_peer_credentials {
  int process;
  unsigned int user;
  unsigned int group;
};
