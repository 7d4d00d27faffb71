#include <gnutls/gnutls.h>

// Only some versions of microhttpd.h use these two attributes, and Swift renames the constants of an enum
// that has either. Disabling the attributes gives the constants the same names in every version.
#define enum_extensibility(kind) unused
#define flag_enum unused
#include <microhttpd.h>
#undef enum_extensibility
#undef flag_enum

// Swift cannot call variadic functions, so these shims do. The library is loaded at run time, so each shim
// takes the function's address as its first argument.
static inline struct MHD_Daemon *ferry_mhd_start(void *start, unsigned flags, MHD_AccessHandlerCallback handler,
                                                 void *context, const struct MHD_OptionItem *options) {
  return ((__typeof__(MHD_start_daemon) *)start)(flags, 0, NULL, NULL, handler, context, MHD_OPTION_ARRAY, options,
                                                 MHD_OPTION_END);
}

static inline const union MHD_ConnectionInfo *ferry_mhd_info(void *get, struct MHD_Connection *connection,
                                                             enum MHD_ConnectionInfoType type) {
  return ((__typeof__(MHD_get_connection_info) *)get)(connection, type);
}

static inline void ferry_mhd_set_timeout(void *set, struct MHD_Connection *connection, unsigned seconds) {
  ((__typeof__(MHD_set_connection_option) *)set)(connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}
