import CNearbySQLite
import Glibc
import NearbyPlatform

/// A SQLite file in WAL mode that several threads and processes may share. Its calls block.
package final class Database: Sendable {
  package struct Failure: Error, CustomStringConvertible {
    package var description: String
    package var isOutOfSpace: Bool = false
    package var isDamage: Bool = false
  }

  /// What happens when the file proves to be damaged, on opening or in any later call.
  package enum DamagePolicy: Sendable {
    /// The call fails with the cause, followed by these sentences.
    case fail(advice: String)
    /// The file is set aside, and the call is repeated on an empty one. `warn` must not use the database.
    case rebuild(warn: @Sendable (String) -> Void)
  }

  private let path: LocalPath
  private let migrations: [String]
  private let policy: DamagePolicy
  private let observer: (any FileObserver)?
  /// Nil between setting one file aside and opening the next.
  private let connection = Locked<Connection?>(nil)

  /// Opens or creates the file, for its owner only, and brings it up to date.
  ///
  /// `migrations[n]` takes format version `n` to `n + 1`. Released ones never change.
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

  /// Reads all of a file, and throws if it is damaged or cannot be read. A missing one is neither.
  package static func verify(at path: LocalPath) throws(Failure) {
    if exists(path) { try Connection(path).verify() }
  }

  /// For a file that brief commands write: closing it no longer flushes the log into it, which would cost each
  /// of them several waits for the disk. The log is kept short instead, since each opening reads it.
  package func keepLogAcrossRuns() { connection.withLock { $0?.keepLog(upToPages: 128) } }

  /// Moves what the log holds into the file itself, so that a copy of that file alone lacks nothing.
  package func checkpoint() throws { try withConnection { try $0.script("PRAGMA wal_checkpoint(TRUNCATE)") } }

  package func query(_ sql: String, _ values: any DatabaseValue...) throws -> [Row] {
    try withConnection { try $0.run(sql, values) }
  }

  /// Runs one change as its own transaction; see `transaction` for `durable`.
  package func execute(_ sql: String, _ values: any DatabaseValue..., durable: Bool = true) throws {
    try transaction(durable: durable) { try $0.run(sql, values) }
  }

  /// Runs `body` atomically, and once more if the file had to be rebuilt. A change that is not `durable` survives
  /// a killed process, but perhaps not a power cut.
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

  private func withConnection<Result>(_ body: (Connection) throws -> Result) throws -> Result {
    try connection.withLock { current in
      // Another process may have rebuilt the file. One that was only deleted, perhaps with its folder, still works.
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

  /// A file found damaged on the way is left in `current`, to be set aside.
  private func opened(_ current: inout Connection?) throws -> Connection {
    if let current, current.isMigrated { return current }
    let fresh = try Connection(path)
    current = fresh
    try fresh.migrate(migrations)
    return fresh
  }
}
