#pragma once
#include <sys/eventfd.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
