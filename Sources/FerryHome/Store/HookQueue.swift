import NearbyPlatform
import NearbyPlatformStorage

/// The `hooks` table of ferry.db, as one command uses it. Its calls block.
///
/// A job is stored with its arrival's history record, and marked before it starts, so it starts once whenever Ferry
/// stops. It belongs to the command that holds the byte `owner` of a lock file, and to nobody once that has ended.
package final class HookQueue: Sendable {
  private static let lockName = Array("lock".utf8)

  private let database: Database
  /// Holds the lock file, and the file list of each job that runs.
  private let folder: LocalPath
  private let warn: @Sendable (String) -> Void
  private let owner: Int64 = .random(in: 0..<1 << 62)
  private let lockFile = Locked<File?>(nil)
  private let unstored = Locked<[HookJob]>([])

  package init(in home: Home, warn: @escaping @Sendable (String) -> Void) {
    database = home.store.database
    folder = home.settings.state.appending("hooks")
    self.warn = warn
  }

  /// Belongs in the transaction that writes the history.
  package func add(_ jobs: [HookJob], in connection: Database.Connection) throws {
    guard !jobs.isEmpty else { return }
    _ = locks?.tryLock(byte: owner)
    let waiting = Int(try connection.query("SELECT count(*) FROM hooks").first?.integer(0) ?? 0)
    for job in admitted(jobs, behind: waiting) {
      let sender: Device = job.sender
      try connection.execute(
        "INSERT INTO hooks VALUES (NULL, ?, NULL, ?, ?, ?, ?, ?, ?)", owner, job.path.bytes,
        sender.id.kind.rawValue, sender.id.text, sender.name, sender.standing.rawValue, job.files)
    }
  }

  /// For jobs whose transaction failed. They still run, unless this command stops first.
  package func addUnstored(_ jobs: [HookJob]) {
    unstored.withLock { $0 += admitted(jobs, behind: $0.count) }
  }

  /// Takes over the waiting jobs of commands that have ended, and forgets those that they had started.
  package func adoptOrphans() throws {
    for other in try owners() where other != owner && !isAlive(other) {
      _ = locks?.tryLock(byte: owner)
      let started: [Database.Row] = try database.transaction { connection in
        let rows: [Database.Row] = try connection.query(
          "SELECT number, path FROM hooks WHERE owner = ? AND started IS NOT NULL", other)
        try connection.execute("DELETE FROM hooks WHERE owner = ? AND started IS NOT NULL", other)
        try connection.execute("UPDATE hooks SET owner = ? WHERE owner = ?", owner, other)
        return rows
      }
      for row in started {
        try? Directory(at: folder).remove(listName(for: row.integer(0)))
        let path = LocalPath(bytes: row.blob(1) ?? [])
        warn(
          "Ferry stopped while --on-receive ran for \"\(path)\". It is not run again, and may not have finished"
        )
      }
    }
  }

  /// Marks this command's oldest waiting job as started, and returns it.
  package func take() throws -> HookJob? {
    if let job = unstored.withLock({ $0.isEmpty ? nil : $0.removeFirst() }) { return job }
    return try database.transaction(durable: false) { connection -> HookJob? in
      let rows: [Database.Row] = try connection.query(
        """
        SELECT kind, id, peer, standing, NULL, NULL, number, path, files FROM hooks
        WHERE owner = ? AND started IS NULL ORDER BY number LIMIT 1
        """, owner)
      guard let row = rows.first else { return nil }
      try connection.execute(
        "UPDATE hooks SET started = ?, files = NULL WHERE number = ?", FileTime.now.seconds, row.integer(6))
      return Device(row).map {
        HookJob(
          path: LocalPath(bytes: row.blob(7) ?? []), sender: $0, files: row.blob(8) ?? [],
          number: row.integer(6))
      }
    }
  }

  /// Writes a job's files where its command can read them until `finish`.
  package func writeList(of job: HookJob) throws -> LocalPath {
    let name: [UInt8] = listName(for: job.number)
    let lists = try Directory(creating: folder, permissions: 0o700)
    try lists.removeTree(name)
    let file: File = try lists.createFile(name, permissions: 0o600)
    do {
      try job.files.withUnsafeBytes { try file.write($0, at: 0) }
    } catch {
      try? lists.remove(name)
      throw error
    }
    return try file.path.resolved()
  }

  package func finish(_ job: HookJob, list: LocalPath?) throws {
    if let list { try? Directory(at: folder).remove(list.name) }
    guard let number = job.number else { return }
    try database.execute("DELETE FROM hooks WHERE number = ?", number, durable: false)
  }

  /// The jobs of all commands. What an ended command had started is no longer Ferry's, and is left out.
  package func report(limit: Int) throws -> HookReport {
    let living = Set(try owners().filter { $0 == owner || isAlive($0) })
    let rows: [Database.Row] = try database.query(
      "SELECT kind, id, peer, standing, NULL, NULL, path, started, owner FROM hooks ORDER BY number LIMIT ?",
      limit)
    var report = HookReport()
    for row in rows where row.integer(7) == nil || living.contains(row.integer(8) ?? -1) {
      guard let sender = Device(row) else { continue }
      report.hooks.append(
        HookReport.Hook(path: LocalPath(bytes: row.blob(6) ?? []), sender: sender, started: row.integer(7)))
    }
    if rows.count == limit {
      report.omitted = max(
        Int(try database.query("SELECT count(*) FROM hooks").first?.integer(0) ?? 0) - limit, 0)
    }
    return report
  }

  private func admitted(_ jobs: [HookJob], behind waiting: Int) -> ArraySlice<HookJob> {
    let room: Int = max(HomeLimits.waitingHooks - waiting, 0)
    for job in jobs.dropFirst(room) {
      warn("--on-receive is not run for \"\(job.path)\": \(HomeLimits.waitingHooks) others are waiting")
    }
    return jobs.prefix(room)
  }

  private func listName(for number: Int64?) -> [UInt8] {
    Array("files-\(number ?? .random(in: 1 << 62 ... .max))".utf8)
  }

  private func owners() throws -> [Int64] {
    try database.query("SELECT DISTINCT owner FROM hooks").compactMap { $0.integer(0) }
  }

  private func isAlive(_ other: Int64) -> Bool { locks?.isLockedElsewhere(byte: other) == true }

  private var locks: File? {
    lockFile.withLock { file in
      file = file ?? (try? Directory(creating: folder, permissions: 0o700).openLockFile(Self.lockName))
      return file
    }
  }
}
