import CNearbySQLite
import Glibc

/// A SQLite file in WAL mode that several threads and processes may share. Its calls block.
package final class Database: Sendable {
  package struct Failure: Error, CustomStringConvertible {
    package let description: String
    package let isOutOfSpace: Bool
  }

  /// How long a call waits for another process's write.
  private static let busyMilliseconds: Int32 = 10_000

  private let connection: Locked<Connection>
  private let observer: (any FileObserver)?

  /// Opens or creates the file, for its owner only, and brings it up to date.
  ///
  /// `migrations[n]` takes format version `n` to `n + 1`. Released ones never change.
  package init(at path: LocalPath, migrations: [String], observer: (any FileObserver)? = nil) throws {
    // SQLite gives its side files the main file's mode. Closing a descriptor drops the process's
    // locks on that file, so only a file that did not exist is touched.
    _ = withCName(path.bytes) { mknod($0, S_IFREG | 0o600, 0) }
    let connection: Connection = try Connection(path, busyMilliseconds: Self.busyMilliseconds)
    try Self.migrate(connection, migrations)
    self.connection = Locked(connection)
    self.observer = observer
  }

  /// For a file that brief commands write: closing it no longer flushes the log into it, which would cost each
  /// of them several waits for the disk. The log is kept short instead, since each opening reads it.
  package func keepLogAcrossRuns() { connection.withLock { $0.keepLog(upToPages: 128) } }

  package func query(_ sql: String, _ values: any DatabaseValue...) throws -> [Row] {
    try connection.withLock { try $0.run(sql, values) }
  }

  /// Runs one change as its own transaction; see `transaction` for `durable`.
  package func execute(_ sql: String, _ values: any DatabaseValue..., durable: Bool = true) throws {
    try transaction(durable: durable) { try $0.run(sql, values) }
  }

  /// Runs `body` atomically. A change that is not `durable` survives a killed process, but perhaps not a power cut.
  @discardableResult
  package func transaction<Result: Sendable>(
    durable: Bool = true, _ body: (Connection) throws -> Result
  ) throws -> Result {
    try observer?.willPerform(.record, on: -1)
    return try connection.withLock { connection in
      try connection.script(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL")
      return try connection.atomically { try body(connection) }
    }
  }

  private static func migrate(_ connection: Connection, _ migrations: [String]) throws {
    func version() throws -> Int {
      let found: Int = Int(try connection.query("PRAGMA user_version").first?.integer(0) ?? 0)
      guard (0...migrations.count).contains(found) else {
        throw Failure(
          description: "\"\(connection.path)\" has format version \(found), and this program reads up to "
            + "\(migrations.count). Use the newer Ferry that wrote it.",
          isOutOfSpace: false)
      }
      return found
    }
    guard try version() < migrations.count else { return }
    try connection.enterWriteAheadMode(within: busyMilliseconds)
    try connection.atomically {
      // Another process may have migrated meanwhile.
      for step in migrations[try version()...] { try connection.script(step) }
      try connection.script("PRAGMA user_version = \(migrations.count)")
    }
  }
}
