#include <stddef.h>
#include <xxhash.h>

/* Where the library was built with it, this variant picks the widest vector unit at run time. */
XXH128_hash_t XXH3_128bits_dispatch(const void *bytes, size_t count) __attribute__((weak));

static inline XXH128_hash_t ferry_xxh3_128(const void *bytes, size_t count) {
  return XXH3_128bits_dispatch ? XXH3_128bits_dispatch(bytes, count) : XXH3_128bits(bytes, count);
}
