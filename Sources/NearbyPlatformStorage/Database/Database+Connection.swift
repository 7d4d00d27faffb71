import CNearbySQLite
import Glibc
import NearbyPlatform

extension Database {
  /// An open SQLite connection, which `Database` passes to the body of a transaction. It may be used only
  /// under the database's lock, so the body must not keep it.
  package final class Connection {
    /// How long a call waits for another process to finish writing before it fails.
    private static let busyMilliseconds: Int32 = 10_000

    private let path: LocalPath
    private var handle: OpaquePointer?
    /// The prepared statements, keyed by their SQL. Values are always bound separately, so the cache cannot
    /// grow beyond the statements in the program's source.
    private var statements: [String: OpaquePointer] = [:]
    private var logLock: LogLock?
    private(set) var isMigrated: Bool = false

    init(_ path: LocalPath) throws(Failure) {
      self.path = path
      // The file is created here with mode 0600, which SQLite copies to its `-wal` and `-shm` files. `mknod`
      // opens no descriptor. Closing a descriptor of an existing file would release the process's locks on
      // it.
      _ = withCName(path.bytes) { mknod($0, S_IFREG | 0o600, 0) }
      let flags: Int32 = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX
      // A relative path gets the prefix "./", so that SQLite cannot take it for a "file:" URI.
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

    /// The number of rows that the most recent INSERT, UPDATE or DELETE changed.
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

    /// Disables the checkpoint on closing, and checkpoints whenever the write-ahead log reaches `pages`
    /// pages.
    func keepLog(upToPages pages: Int32) {
      ferry_sqlite_keep_log(handle)
      sqlite3_wal_autocheckpoint(handle, pages)
    }

    /// Runs one or more SQL statements that take no values, and ignores any rows.
    func script(_ sql: String) throws(Failure) { try check(sqlite3_exec(handle, sql, nil, nil, nil)) }

    /// Runs `body` in a transaction. SQLite's automatic checkpoint is part of the commit.
    func atomically<Result>(_ body: () throws -> Result) throws -> Result {
      try holdingLogLock {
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
    }

    func checkpoint() throws { try holdingLogLock { try script("PRAGMA wal_checkpoint(TRUNCATE)") } }

    private func holdingLogLock<Result>(_ body: () throws -> Result) throws -> Result {
      guard logLock?.lock(waitingUpTo: .milliseconds(Self.busyMilliseconds)) != false else {
        throw Failure(description: "cannot use the database \"\(path)\": database is locked")
      }
      defer { logLock?.unlock() }
      return try body()
    }

    /// Runs the migrations that the file has not had yet, in one transaction.
    func migrate(_ migrations: [String]) throws {
      let isOutdated: Bool = try version(atMost: migrations.count) < migrations.count
      if isOutdated {
        try enterWriteAheadMode()
        // SQLite creates the log at the first read in that mode.
        try script("PRAGMA user_version")
      }
      logLock = try LogLock(for: path)
      if isOutdated {
        try atomically {
          // The version is read again inside the transaction, because another process may have migrated the
          // file.
          for step in migrations[try version(atMost: migrations.count)...] { try script(step) }
          try script("PRAGMA user_version = \(migrations.count)")
        }
      }
      isMigrated = true
    }

    /// Returns the file's format version. Throws if the version is higher than `newest`.
    private func version(atMost newest: Int) throws(Failure) -> Int {
      let found = Int(try query("PRAGMA user_version").first?.integer(0) ?? 0)
      guard (0...newest).contains(found) else {
        throw Failure(
          description: "\"\(path)\" has format version \(found), and this program reads up to "
            + "\(newest). Use the newer Ferry that wrote it.")
      }
      return found
    }

    /// Runs SQLite's integrity check, and throws if the file is damaged.
    func verify() throws(Failure) {
      // A check must not change the file, so the checkpoint on closing is disabled.
      ferry_sqlite_keep_log(handle)
      guard try query("PRAGMA integrity_check(1)").first?.text(0) == "ok" else {
        throw damage("it fails SQLite's integrity check")
      }
    }

    /// Whether the open file has been renamed, replaced or deleted. On closing such a file, SQLite leaves the
    /// `-wal` and `-shm` files at the path untouched.
    var hasMoved: Bool {
      var answer: Int32 = 0
      sqlite3_file_control(handle, nil, SQLITE_FCNTL_HAS_MOVED, &answer)
      return answer != 0
    }

    /// Renames a damaged database and its `-wal` and `-shm` files, and returns the new path. Returns nil if
    /// another process has already done so.
    ///
    /// The new name contains the file's inode number. The slower of two processes therefore finds the name
    /// taken, and does not move the fresh database.
    func setAside() throws -> LocalPath? {
      let folder = try Directory(at: path.parent)
      guard let status = try folder.status(of: path.name), !hasMoved else { return nil }
      let stem: [UInt8] = path.name + ".damaged-".utf8
      let name: [UInt8] = stem + "\(status.inode).db".utf8
      // Earlier damaged copies are removed, so that a failing disk does not fill up with them.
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
      _ = try move("-wal")
      _ = try move("-shm")
      return try move("") ? path.parent.appending(name) : nil
    }

    /// Switches the file to WAL mode, retrying while it is busy. SQLite does not apply the busy timeout to
    /// this change, and two processes may create the database at the same time.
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
      // This value is SQLITE_TRANSIENT, which makes SQLite copy the bound bytes.
      let transient = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
      switch cell {
      case .null: return sqlite3_bind_null(statement, index)
      case .integer(let value): return sqlite3_bind_int64(statement, index, value)
      case .text(let value):
        return sqlite3_bind_text(statement, index, value, Int32(clamping: value.utf8.count), transient)
      case .blob(let value) where value.isEmpty: return sqlite3_bind_zeroblob(statement, index, 0)
      case .blob(let value):
        return sqlite3_bind_blob64(statement, index, value, sqlite3_uint64(value.count), transient)
      }
    }

    private func cell(of statement: OpaquePointer?, at index: Int32) -> Cell {
      let type: Int32 = sqlite3_column_type(statement, index)
      if type == SQLITE_NULL { return .null }
      if type == SQLITE_INTEGER { return .integer(sqlite3_column_int64(statement, index)) }
      let start: UnsafeRawPointer? = sqlite3_column_blob(statement, index)
      let bytes = UnsafeRawBufferPointer(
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
      let hasSystemCause: Bool = (result == SQLITE_CANTOPEN || result == SQLITE_IOERR) && system.code != 0
      let cause = String(cString: sqlite3_errmsg(handle)) + (hasSystemCause ? " (\(system.reason))" : "")
      return Failure(
        description: "cannot use the database \"\(path)\": \(cause)",
        isOutOfSpace: result == SQLITE_FULL || (hasSystemCause && system.isOutOfSpace))
    }
  }
}
