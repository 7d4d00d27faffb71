#pragma once
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

// glibc declares accept4 only under _GNU_SOURCE, and then with a union that Swift cannot pass.
extern int ferry_accept4(int socket, void *address, unsigned *length, int flags) __asm__("accept4");
