#pragma once
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>

int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int from);

/* What SO_PEERCRED fills in; glibc declares it only with _GNU_SOURCE. */
struct ferry_peer_credentials {
  pid_t process;
  uid_t user;
  gid_t group;
};
static const int FERRY_SO_PEERCRED = SO_PEERCRED;
