import FerryHome
import NearbyPlatform
import NearbyResources

/// One path that `ferry send --queue` recorded for one device.
final class QueuedSend: Hashable, Sendable {
  let number: Int64
  let id: ResourceID
  /// Absolute, with links resolved.
  let source: LocalPath
  let destination: Destination
  /// When it was read from the ledger.
  let wasPaused: Bool

  init(number: Int64, id: ResourceID, source: LocalPath, destination: Destination, wasPaused: Bool) {
    self.wasPaused = wasPaused
    (self.number, self.id, self.source, self.destination) = (number, id, source, destination)
  }

  static func == (left: QueuedSend, right: QueuedSend) -> Bool { left.id == right.id }

  func hash(into hasher: inout Hasher) { hasher.combine(id) }
}

/// The sends that wait for `ferry run` or `ferry watch`, which treat them as items that lie elsewhere.
package struct SendQueue: Sendable {
  /// Hands each record out once. Of several watchers with one home, only the first to find a record gets any.
  struct Reader: Sendable {
    private let queue: SendQueue
    private let state: LocalPath
    private var lock: Directory?
    private var last: Int64 = 0

    init(of queue: SendQueue, in state: LocalPath) { (self.queue, self.state) = (queue, state) }

    /// Blocks.
    mutating func takeNew() throws -> [OutboxPath] {
      let items: [OutboxPath] = try queue.items(after: last)
      guard let newest = items.last?.queued else { return [] }
      let folder: Directory = try lock ?? Directory(creating: state.appending("queue"))
      guard lock != nil || folder.tryLock() else { return [] }
      (lock, last) = (folder, newest.number)
      return items
    }
  }

  private let database: Database

  package init(_ home: Home, warn: @escaping @Sendable (String) -> Void) async throws {
    database = try await onBlockingThreads { try OutboxLedger.open(in: home.settings.state, warn: warn) }
  }

  init(in database: Database) { self.database = database }

  /// Records each path once for each destination, or nothing if one cannot be read. It is on disk when this returns.
  func add(_ paths: [LocalPath], named name: String?, to destinations: [Destination]) async throws {
    guard name == nil || paths.count == 1 else {
      throw FerryError(.usage, "--as names one file or folder, but \(paths.count) were given.")
    }
    for destination in destinations where !destination.device.isTrusted {
      guard !destination.isPinned || destination.device.standing == .blocked else { continue }
      throw FerryError(
        .refused, "\(destination.label) is not trusted, so nothing can be queued for it. Run `ferry pair`.")
    }
    try await onBlockingThreads {
      let sources: [(path: LocalPath, name: [UInt8])] = try paths.map { path in
        let tree: SourceTree = try SourceTree(scanning: [
          SourceRoot(path: path, name: name.map { Array($0.utf8) })
        ])
        return (try path.resolved(), tree.manifest.name(of: 0))
      }
      try database.transaction { connection in
        for source in sources {
          for destination in destinations {
            try connection.execute(
              """
              INSERT INTO queued SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, 0 WHERE NOT EXISTS (
                SELECT 1 FROM queued WHERE source = ?2 AND name = ?3 AND device = ?4 AND address IS ?6)
              """, ResourceID().bytes, source.path.bytes,
              source.name,
              destination.device.id.stored, destination.device.name, destination.address, destination.isPinned
            )
          }
        }
      }
    }
  }

  /// For `ferry status` while nothing runs that would send them.
  package func list() async throws -> [BacklogItem] {
    try await onBlockingThreads { try items(after: 0) }.map {
      BacklogItem(
        id: "", name: $0.description, state: .waiting,
        reason: "it is queued, and nothing sends it; start `ferry run`",
        peer: $0.queued?.destination.device.name)
    }
  }

  /// Oldest first. Blocks.
  func items(after number: Int64) throws -> [OutboxPath] {
    try database.query("SELECT * FROM queued WHERE number > ? ORDER BY number", number).compactMap { row in
      guard let number = row.integer(0), let seed = row.blob(1), let source = row.blob(2),
        let name = row.blob(3),
        let device = row.text(4), let peer = row.text(5)
      else { return nil }
      let destination: Destination = Destination(
        device: Device(id: DeviceID(stored: device), name: peer), address: row.text(6),
        isPinned: row.integer(7) == 1)
      let queued: QueuedSend = QueuedSend(
        number: number, id: ResourceID(derivedFrom: seed), source: LocalPath(bytes: source),
        destination: destination, wasPaused: row.integer(8) == 1)
      return OutboxPath(folder: nil, name: name, queued: queued)
    }
  }
}
