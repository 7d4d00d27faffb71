import CNearbySQLite
import Glibc

extension Database {
  /// The open file, as lent to a transaction.
  ///
  /// Invariant behind `@unchecked Sendable`: it is used only under its database's lock.
  package final class Connection: @unchecked Sendable {
    let path: LocalPath
    private var handle: OpaquePointer?

    init(_ path: LocalPath, busyMilliseconds: Int32) throws(Failure) {
      self.path = path
      let flags: Int32 = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX
      // A relative name could be read as a "file:" URI.
      let name: [UInt8] = (path.isAbsolute ? [] : Array("./".utf8)) + path.bytes
      try check(withCName(name) { sqlite3_open_v2($0, &handle, flags, nil) })
      sqlite3_busy_timeout(handle, busyMilliseconds)
    }

    deinit { sqlite3_close_v2(handle) }

    package func query(_ sql: String, _ values: any DatabaseValue...) throws(Failure) -> [Row] {
      try run(sql, values)
    }

    package func execute(_ sql: String, _ values: any DatabaseValue...) throws(Failure) {
      try run(sql, values)
    }

    /// The rows touched by the last change.
    package var changes: Int { Int(sqlite3_changes(handle)) }

    @discardableResult
    func run(_ sql: String, _ values: [any DatabaseValue]) throws(Failure) -> [Row] {
      var statement: OpaquePointer?
      try check(sqlite3_prepare_v2(handle, sql, -1, &statement, nil))
      defer { sqlite3_finalize(statement) }
      for (index, value) in zip(Int32(1)..., values) { try check(bind(value.cell, to: statement, at: index)) }
      var rows: [Row] = []
      while true {
        let result: Int32 = sqlite3_step(statement)
        if result == SQLITE_DONE { return rows }
        guard result == SQLITE_ROW else { throw failure(result) }
        rows.append(Row(cells: (0..<sqlite3_column_count(statement)).map { cell(of: statement, at: $0) }))
      }
    }

    func keepLog(upToPages pages: Int32) {
      ferry_sqlite_keep_log(handle)
      sqlite3_wal_autocheckpoint(handle, pages)
    }

    func script(_ sql: String) throws(Failure) { try check(sqlite3_exec(handle, sql, nil, nil, nil)) }

    func atomically<Result>(_ body: () throws -> Result) throws -> Result {
      try script("BEGIN IMMEDIATE")
      do {
        let result: Result = try body()
        try script("COMMIT")
        return result
      } catch {
        try? script("ROLLBACK")
        throw error
      }
    }

    /// SQLite does not consult the busy handler for this change, so two first uses must retry by hand.
    func enterWriteAheadMode(within milliseconds: Int32) throws(Failure) {
      var result: Int32 = SQLITE_BUSY
      for _ in 0..<milliseconds / 5 {
        result = sqlite3_exec(handle, "PRAGMA journal_mode = WAL", nil, nil, nil)
        if result != SQLITE_BUSY { break }
        usleep(5000)
      }
      try check(result)
    }

    private func bind(_ cell: Cell, to statement: OpaquePointer?, at index: Int32) -> Int32 {
      let copy: sqlite3_destructor_type = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
      switch cell {
      case .null: return sqlite3_bind_null(statement, index)
      case .integer(let value): return sqlite3_bind_int64(statement, index, value)
      case .text(let value):
        return sqlite3_bind_text(statement, index, value, Int32(clamping: value.utf8.count), copy)
      case .blob(let value) where value.isEmpty: return sqlite3_bind_zeroblob(statement, index, 0)
      case .blob(let value):
        return sqlite3_bind_blob64(statement, index, value, sqlite3_uint64(value.count), copy)
      }
    }

    private func cell(of statement: OpaquePointer?, at index: Int32) -> Cell {
      let type: Int32 = sqlite3_column_type(statement, index)
      if type == SQLITE_NULL { return .null }
      if type == SQLITE_INTEGER { return .integer(sqlite3_column_int64(statement, index)) }
      let start: UnsafeRawPointer? = sqlite3_column_blob(statement, index)
      let bytes: UnsafeRawBufferPointer = .init(
        start: start, count: Int(sqlite3_column_bytes(statement, index)))
      return type == SQLITE_BLOB ? .blob(Array(bytes)) : .text(String(decoding: bytes, as: UTF8.self))
    }

    private func check(_ result: Int32) throws(Failure) {
      if result != SQLITE_OK { throw failure(result) }
    }

    private func failure(_ result: Int32) -> Failure {
      let system: SystemError = SystemError(sqlite3_system_errno(handle), "")
      let blamesSystem: Bool = (result == SQLITE_CANTOPEN || result == SQLITE_IOERR) && system.code != 0
      let cause: String =
        String(cString: sqlite3_errmsg(handle)) + (blamesSystem ? " (\(system.reason))" : "")
      return Failure(
        description: "cannot use the database \"\(path)\": \(cause)",
        isOutOfSpace: result == SQLITE_FULL || (blamesSystem && system.isOutOfSpace))
    }
  }
}
