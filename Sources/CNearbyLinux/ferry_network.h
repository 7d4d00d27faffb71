#pragma once
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

// glibc declares accept4 only under _GNU_SOURCE, and then with a union that Swift cannot pass.
extern int ferry_accept4(int socket, void *address, unsigned *length, int flags) __asm__("accept4");

// This struct has the layout of the start of Linux's `struct tcp_info`. glibc's copy ends before the last two
// fields, and Linux's own header conflicts with glibc's. Times are in microseconds.
struct ferry_tcp_info {
  unsigned int before_rtt[17];
  unsigned int rtt;
  unsigned int before_snd_cwnd[2];
  unsigned int snd_cwnd;
  unsigned int before_total_retrans[4];
  unsigned int total_retrans;
  unsigned int before_notsent_bytes[10];
  unsigned int notsent_bytes;
  unsigned int min_rtt;
};
