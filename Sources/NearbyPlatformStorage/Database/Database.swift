import CNearbySQLite
import Glibc
import NearbyPlatform

/// A SQLite database in WAL mode. The home's stores and the inbox's journal are built on it.
///
/// Several threads and processes may share the file. Calls block, and one lock serialises them, so a
/// transaction's body must use only the `Connection` that it is given.
package final class Database: Sendable {
  /// A database error, with a description that is worded for the user.
  package struct Failure: Error, CustomStringConvertible {
    package var description: String
    package var isOutOfSpace: Bool = false
    /// Whether the file is corrupt or is not a database.
    package var isDamage: Bool = false
  }

  /// What the database does when its file proves to be damaged, on opening or in any later call.
  package enum DamagePolicy: Sendable {
    /// The call throws an error whose description ends with `advice`.
    case fail(advice: String)
    /// The damaged file is renamed, and the call is repeated on a new, empty database. `warn` receives a
    /// message for the user, and must not use the database.
    case rebuild(warn: @Sendable (String) -> Void)
  }

  private let path: LocalPath
  private let migrations: [String]
  private let policy: DamagePolicy
  private let observer: (any FileObserver)?
  /// The open connection. It is nil between closing a damaged or replaced file and opening the next.
  private let connection = Locked<Connection?>(nil)

  /// Opens the database and migrates it to the newest format. A missing file is created for its owner only.
  ///
  /// `migrations[n]` is the SQL that converts format version `n` to `n + 1`. A released migration must never
  /// change.
  package init(
    at path: LocalPath, migrations: [String],
    ifDamaged policy: DamagePolicy = .fail(advice: "Restore it from a backup, or remove it."),
    observer: (any FileObserver)? = nil
  ) throws {
    self.path = path
    self.migrations = migrations
    self.policy = policy
    self.observer = observer
    try withConnection { _ in }
  }

  /// Checks the whole database at `path`, and throws if it is damaged or unreadable. A missing file is not an
  /// error.
  package static func verify(at path: LocalPath) throws(Failure) {
    if exists(path) { try Connection(path).verify() }
  }

  /// Disables the checkpoint that SQLite runs on closing, which would cost every short-lived command several
  /// waits for the disk. The write-ahead log is kept short instead, because each opening reads all of it.
  package func keepLogAcrossRuns() { connection.withLock { $0?.keepLog(upToPages: 128) } }

  /// Moves the contents of the write-ahead log into the main file, so that a copy of the main file alone is
  /// complete.
  package func checkpoint() throws { try withConnection { try $0.checkpoint() } }

  /// Runs a statement that only reads. A change must go through `execute` or `transaction`, which take the
  /// `LogLock`.
  package func query(_ sql: String, _ values: any DatabaseValue...) throws -> [Row] {
    try withConnection { try $0.run(sql, values) }
  }

  /// Runs one statement in its own transaction. A change that is not `durable` may be lost in a power cut.
  package func execute(_ sql: String, _ values: any DatabaseValue..., durable: Bool = true) throws {
    try transaction(durable: durable) { try $0.run(sql, values) }
  }

  /// Runs `body` in a transaction. `body` runs a second time if the file proves damaged and is rebuilt. A
  /// change that is not `durable` survives a killed process, but may be lost in a power cut.
  @discardableResult
  package func transaction<Result: Sendable>(
    durable: Bool = true, _ body: (Connection) throws -> Result
  ) throws -> Result {
    try observer?.willPerform(.record, on: -1)
    return try withConnection { connection in
      try connection.script(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL")
      return try connection.atomically { try body(connection) }
    }
  }

  private static func exists(_ path: LocalPath) -> Bool { withCName(path.bytes) { access($0, F_OK) } == 0 }

  /// Runs `body` with the open connection under the lock, and applies the damage policy if the file is
  /// damaged.
  private func withConnection<Result>(_ body: (Connection) throws -> Result) throws -> Result {
    try connection.withLock { current in
      // If another process has rebuilt the database, the new file is opened. A file that was only deleted,
      // perhaps with its folder, remains usable through the open connection.
      if case .rebuild = policy, current?.hasMoved == true, Self.exists(path) { current = nil }
      do {
        return try body(opened(&current))
      } catch var failure as Failure where failure.isDamage {
        switch policy {
        case .fail(let advice):
          failure.description += ". \(advice)"
          throw failure
        case .rebuild(let warn):
          if let copy = try current.take()?.setAside() {
            warn(
              "\(failure). It is now \"\(copy)\", and a new one takes its place. No file is lost, but "
                + "unfinished transfers may start over and recent ones may be repeated.")
          }
          return try body(opened(&current))
        }
      }
    }
  }

  /// Returns the current connection, first opening and migrating the file if needed. If migrating fails, the
  /// connection stays in `current`, so that the caller can set a damaged file aside.
  private func opened(_ current: inout Connection?) throws -> Connection {
    if let current, current.isMigrated { return current }
    let fresh = try Connection(path)
    current = fresh
    try fresh.migrate(migrations)
    return fresh
  }
}
