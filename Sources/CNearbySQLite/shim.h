#include <sqlite3.h>

// Disables the checkpoint of the write-ahead log that SQLite runs on closing. Swift cannot call the variadic
// sqlite3_db_config itself.
static inline int ferry_sqlite_keep_log(sqlite3 *database) {
  return sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, (int *)0);
}
