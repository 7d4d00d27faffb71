import NearbyPlatform
import NearbyPlatformStorage

/// The stored queue of `on-receive` jobs, in the `hooks` table of ferry.db. `ArrivalHook` runs the jobs, and
/// `ferry status` lists them. Every call blocks.
///
/// A job is stored with its item's history record and is marked before it starts, so it never starts twice,
/// even after a crash. Each job belongs to one command, which locks one byte of a lock file to show that it
/// is running. Another command adopts the job once that lock is released.
package final class HookQueue: Sendable {
  private static let lockName = Array("lock".utf8)
  private static let listPrefix = Array("files-".utf8)

  private let database: Database
  /// The folder that holds the lock file, and the file list of each running job.
  private let folder: LocalPath
  private let warn: @Sendable (String) -> Void
  /// The random ID of this command in the `owner` column. It is also the offset of the byte that this command
  /// locks.
  private let owner: Int64 = .random(in: 0..<1 << 62)
  private let lockFile = Locked<File?>(nil)
  /// The jobs that could not be written to the database, and exist only in memory.
  private let unstored = Locked<[HookJob]>([])

  package init(in home: Home, warn: @escaping @Sendable (String) -> Void) {
    database = home.store.database
    folder = home.settings.state.appending("hooks")
    self.warn = warn
  }

  /// Stores `jobs` as waiting jobs of this command. Call it in the transaction that writes their history
  /// records.
  package func add(_ jobs: [HookJob], in connection: Database.Connection) throws {
    guard !jobs.isEmpty else { return }
    _ = openedLockFile?.tryLock(byte: owner)
    let waiting = Int(try connection.query("SELECT count(*) FROM hooks").first?.integer(0) ?? 0)
    for job in admitted(jobs, behind: waiting) {
      let sender: Device = job.sender
      try connection.execute(
        "INSERT INTO hooks VALUES (NULL, ?, NULL, ?, ?, ?, ?, ?, ?)", owner, job.path.bytes,
        sender.id.kind.rawValue, sender.id.text, sender.name, sender.standing.rawValue, job.files)
    }
  }

  /// Queues in memory the jobs whose transaction failed. They still run, unless this command stops first.
  package func addUnstored(_ jobs: [HookJob]) {
    unstored.withLock { $0 += admitted(jobs, behind: $0.count) }
  }

  /// Takes over the waiting jobs of commands that have ended. Jobs that those commands had started are
  /// deleted with a warning, and do not run again.
  package func adoptOrphans() throws {
    removeAbandonedLists()
    for other in try owners() where other != owner && !isRunning(other) {
      _ = openedLockFile?.tryLock(byte: owner)
      let started: [Database.Row] = try database.transaction { connection in
        let rows: [Database.Row] = try connection.query(
          "SELECT path FROM hooks WHERE owner = ? AND started IS NOT NULL", other)
        try connection.execute("DELETE FROM hooks WHERE owner = ? AND started IS NOT NULL", other)
        try connection.execute("UPDATE hooks SET owner = ? WHERE owner = ?", owner, other)
        return rows
      }
      for row in started {
        let path = LocalPath(bytes: row.blob(0) ?? [])
        warn(
          "Ferry stopped while --on-receive ran for \"\(path)\". It is not run again, and may not have finished"
        )
      }
    }
  }

  /// Marks this command's oldest waiting job as started, and returns it. Returns nil if no job is waiting.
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

  /// Writes the list of `job`'s files to a file for `FERRY_FILES`, and returns its path. `finish` deletes
  /// that file.
  package func writeList(of job: HookJob) throws -> LocalPath {
    // The name is never used again, because a job may outlive this command and its row's number.
    let name: [UInt8] = Self.listPrefix + "\(owner)-\(UInt64.random(in: 0 ... .max))".utf8
    _ = openedLockFile?.tryLock(byte: owner)
    let lists = try Directory(creating: folder, permissions: 0o700)
    let file: File = try lists.createFile(name, permissions: 0o600)
    do {
      try job.files.withUnsafeBytes { try file.write($0, at: 0) }
    } catch {
      try? lists.remove(name)
      throw error
    }
    return try file.path.resolved()
  }

  /// Removes a job that has run, and deletes its file list at `list`.
  package func finish(_ job: HookJob, list: LocalPath?) throws {
    if let list { try? Directory(at: folder).remove(list.name) }
    guard let number = job.number else { return }
    try database.execute("DELETE FROM hooks WHERE number = ?", number, durable: false)
  }

  /// Returns the oldest `limit` jobs of all commands. A started job whose command has ended is left out,
  /// because Ferry cannot know whether it is still running.
  package func report(limit: Int) throws -> HookReport {
    let runningOwners = Set(try owners().filter { $0 == owner || isRunning($0) })
    let rows: [Database.Row] = try database.query(
      "SELECT kind, id, peer, standing, NULL, NULL, path, started, owner FROM hooks ORDER BY number LIMIT ?",
      limit)
    var report = HookReport()
    for row in rows where row.integer(7) == nil || runningOwners.contains(row.integer(8) ?? -1) {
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

  /// Returns the jobs that fit in a queue that already holds `waiting` jobs, and warns about the rest.
  private func admitted(_ jobs: [HookJob], behind waiting: Int) -> ArraySlice<HookJob> {
    let room: Int = max(HomeLimits.waitingHooks - waiting, 0)
    for job in jobs.dropFirst(room) {
      warn("--on-receive is not run for \"\(job.path)\": \(HomeLimits.waitingHooks) others are waiting")
    }
    return jobs.prefix(room)
  }

  /// Deletes the file lists of commands that have ended, except those whose jobs are still running.
  private func removeAbandonedLists() {
    guard let lists = try? Directory(at: folder), let names = try? lists.names() else { return }
    let orphans: [[UInt8]] = names.filter { name in
      guard name.starts(with: Self.listPrefix) else { return false }
      let digits: ArraySlice<UInt8> = name.dropFirst(Self.listPrefix.count).prefix { $0 != UInt8(ascii: "-") }
      guard let writer = Int64(String(decoding: digits, as: UTF8.self)) else { return false }
      return writer != owner && !isRunning(writer)
    }
    guard !orphans.isEmpty else { return }
    let inUse = Set(ChildProcess.inheritedValues(of: "FERRY_FILES").map { LocalPath(bytes: $0).name })
    for name in orphans where !inUse.contains(name) { try? lists.remove(name) }
  }

  private func owners() throws -> [Int64] {
    try database.query("SELECT DISTINCT owner FROM hooks").compactMap { $0.integer(0) }
  }

  private func isRunning(_ other: Int64) -> Bool { openedLockFile?.isLockedElsewhere(byte: other) == true }

  /// The lock file, which is opened on first use. It is nil if opening fails.
  private var openedLockFile: File? {
    lockFile.withLock { file in
      file = file ?? (try? Directory(creating: folder, permissions: 0o700).openLockFile(Self.lockName))
      return file
    }
  }
}
