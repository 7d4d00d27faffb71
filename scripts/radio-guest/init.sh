#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. It lays the unpacked packages and a layer in memory over the host's read-only root,
# and runs /run/share/main.sh there. Its output and exit status go back through that folder.
set -e
/bin/busybox --install -s /bin
mkdir -p /host /packages /memory /new
for module in /modules/*; do insmod "$module"; done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$options,ro,cache=loose" host /host
mount -t 9p -o "$options,ro,cache=loose" packages /packages
mount -t tmpfs memory /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/packages:/host,upperdir=/memory/upper,workdir=/memory/work root /new
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t devtmpfs dev /new/dev
mount -t tmpfs run /new/run
mkdir /new/run/share /new/dev/pts
mount -t devpts pts /new/dev/pts
mount -t 9p -o "$options" share /new/run/share
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
exec /bin/switch_root /new /bin/sh -c '
  sh /run/share/main.sh >>/run/share/output 2>&1
  echo $? >/run/share/status
  exec busybox poweroff -f'
