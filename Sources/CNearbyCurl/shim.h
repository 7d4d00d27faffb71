#include <curl/curl.h>

// Swift cannot call variadic functions, so these shims do. The library is loaded at run time, so each shim
// takes the function's address as its first argument.
typedef CURLcode (*ferry_curl_setopt)(CURL *, CURLoption, ...);
typedef CURLcode (*ferry_curl_getinfo)(CURL *, CURLINFO, ...);

static inline CURLcode ferry_curl_set_long(void *setopt, CURL *curl, CURLoption option, long value) {
  return ((ferry_curl_setopt)setopt)(curl, option, value);
}

static inline CURLcode ferry_curl_set_size(void *setopt, CURL *curl, CURLoption option, int64_t value) {
  return ((ferry_curl_setopt)setopt)(curl, option, (curl_off_t)value);
}

static inline CURLcode ferry_curl_set_pointer(void *setopt, CURL *curl, CURLoption option, const void *value) {
  return ((ferry_curl_setopt)setopt)(curl, option, value);
}

static inline long ferry_curl_long(void *getinfo, CURL *curl, CURLINFO info) {
  long value = 0;
  ((ferry_curl_getinfo)getinfo)(curl, info, &value);
  return value;
}
