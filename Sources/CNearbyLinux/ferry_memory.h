#pragma once
#include <malloc.h>
#include <elf.h>

// glibc declares this function and `struct dl_phdr_info` only under _GNU_SOURCE. The struct has the layout of
// the start of that one, on a 64-bit machine.
struct ferry_loaded_object {
  char *base;
  const char *name;
  const Elf64_Phdr *segments;
  unsigned short segment_count;
};
extern int ferry_each_loaded_object(
    int (*visit)(const struct ferry_loaded_object *object, size_t size, void *context), void *context)
    __asm__("dl_iterate_phdr");
