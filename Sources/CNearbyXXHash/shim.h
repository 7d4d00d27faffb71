#include <stddef.h>
#include <xxhash.h>

/* This variant of XXH3 picks the processor's widest vector instructions at run time. Only some builds of the
   library have it, so the symbol is weak and is null in the remaining builds. */
XXH128_hash_t XXH3_128bits_dispatch(const void *bytes, size_t count) __attribute__((weak));

static inline XXH128_hash_t ferry_xxh3_128(const void *bytes, size_t count) {
  return XXH3_128bits_dispatch ? XXH3_128bits_dispatch(bytes, count) : XXH3_128bits(bytes, count);
}
