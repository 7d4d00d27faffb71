import CNearbySQLite
import Glibc
import NearbyPlatform

extension Database {
  /// The open file, as lent to a transaction.
  package final class Connection {
    /// How long a call waits for another process's write.
    private static let busyMilliseconds: Int32 = 10_000

    private let path: LocalPath
    private var handle: OpaquePointer?
    /// By their text, which holds no values, so there are only as many as the program has.
    private var statements: [String: OpaquePointer] = [:]
    private(set) var isMigrated: Bool = false

    init(_ path: LocalPath) throws(Failure) {
      self.path = path
      // SQLite gives its side files the main file's mode. Closing a descriptor drops the process's
      // locks on that file, so only a file that did not exist is touched.
      _ = withCName(path.bytes) { mknod($0, S_IFREG | 0o600, 0) }
      let flags: Int32 = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX
      // A relative name could be read as a "file:" URI.
      let name: [UInt8] = (path.isAbsolute ? [] : Array("./".utf8)) + path.bytes
      try check(withCName(name) { sqlite3_open_v2($0, &handle, flags, nil) })
      sqlite3_busy_timeout(handle, Self.busyMilliseconds)
    }

    deinit {
      for statement in statements.values { sqlite3_finalize(statement) }
      sqlite3_close_v2(handle)
    }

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
      var statement: OpaquePointer? = statements[sql]
      if statement == nil {
        try check(sqlite3_prepare_v2(handle, sql, -1, &statement, nil))
        statements[sql] = statement
      }
      defer {
        sqlite3_reset(statement)
        sqlite3_clear_bindings(statement)
      }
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

    func migrate(_ migrations: [String]) throws {
      if try version(atMost: migrations.count) < migrations.count {
        try enterWriteAheadMode()
        try atomically {
          // Another process may have done it meanwhile.
          for step in migrations[try version(atMost: migrations.count)...] { try script(step) }
          try script("PRAGMA user_version = \(migrations.count)")
        }
      }
      isMigrated = true
    }

    private func version(atMost newest: Int) throws(Failure) -> Int {
      let found = Int(try query("PRAGMA user_version").first?.integer(0) ?? 0)
      guard (0...newest).contains(found) else {
        throw Failure(
          description: "\"\(path)\" has format version \(found), and this program reads up to "
            + "\(newest). Use the newer Ferry that wrote it.")
      }
      return found
    }

    func verify() throws(Failure) {
      ferry_sqlite_keep_log(handle)
      guard try query("PRAGMA integrity_check(1)").first?.text(0) == "ok" else {
        throw damage("it fails SQLite's integrity check")
      }
    }

    /// Whether the path no longer leads to the open file. SQLite then leaves the path's side files alone.
    var hasMoved: Bool {
      var answer: Int32 = 0
      sqlite3_file_control(handle, nil, SQLITE_FCNTL_HAS_MOVED, &answer)
      return answer != 0
    }

    /// Renames the file and its side files, and returns the new path; nil if another process was quicker.
    ///
    /// The name holds the inode, so the slower of two processes finds it taken and leaves the new file alone.
    func setAside() throws -> LocalPath? {
      let folder = try Directory(at: path.parent)
      guard let status = try folder.status(of: path.name), !hasMoved else { return nil }
      let stem: [UInt8] = path.name + ".damaged-".utf8
      let name: [UInt8] = stem + "\(status.inode).db".utf8
      // A failing disk must not fill up with copies.
      for old in try folder.names() where old.starts(with: stem) && !old.starts(with: name) {
        try folder.remove(old)
      }
      func move(_ suffix: String) throws(SystemError) -> Bool {
        do {
          try folder.rename(path.name + suffix.utf8, to: name + suffix.utf8, in: folder)
          return true
        } catch {
          guard error.isAbsent || error.isAlreadyThere else { throw error }
          return false
        }
      }
      _ = try (move("-wal"), move("-shm"))
      return try move("") ? path.parent.appending(name) : nil
    }

    /// SQLite does not consult the busy handler for this change, so two first uses must retry by hand.
    private func enterWriteAheadMode() throws(Failure) {
      var result: Int32 = SQLITE_BUSY
      for _ in 0..<Self.busyMilliseconds / 5 {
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

    private func damage(_ cause: String) -> Failure {
      Failure(description: "the database \"\(path)\" is damaged (\(cause))", isDamage: true)
    }

    private func failure(_ result: Int32) -> Failure {
      if result == SQLITE_CORRUPT || result == SQLITE_NOTADB {
        return damage(String(cString: sqlite3_errmsg(handle)))
      }
      let system = SystemError(sqlite3_system_errno(handle), "")
      let blamesSystem: Bool = (result == SQLITE_CANTOPEN || result == SQLITE_IOERR) && system.code != 0
      let cause =
        String(cString: sqlite3_errmsg(handle)) + (blamesSystem ? " (\(system.reason))" : "")
      return Failure(
        description: "cannot use the database \"\(path)\": \(cause)",
        isOutOfSpace: result == SQLITE_FULL || (blamesSystem && system.isOutOfSpace))
    }
  }
}
