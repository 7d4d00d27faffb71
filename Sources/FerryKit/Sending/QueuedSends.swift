import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// Implements `ferry send --queue`: stores a record for each path and device, and sends nothing itself.
///
/// The command that watches the outbox loads the records and sends them, now or when it next starts. Queueing
/// the same send twice adds only one record.
struct QueuedSends {
  let home: Home
  let report: @Sendable (Event) -> Void

  /// Queues each path for each destination, and returns the paths that were not excluded. The records are on
  /// disk when this returns. If a path cannot be read, nothing is queued.
  @discardableResult
  func add(_ paths: [LocalPath], named name: String?, options: FolderOptions, to destinations: [Destination])
    async throws -> [LocalPath]
  {
    // The initialiser checks that a name is given only with a single path.
    _ = try PathSource(paths, name: name, options: options)
    for destination in destinations { try check(destination, options) }
    let sources: [(given: LocalPath, path: LocalPath, name: [UInt8], disk: Disk)] =
      try await onBlockingThreads {
        let roots: [SourceRoot] = paths.map { SourceRoot(path: $0, name: name.map { Array($0.utf8) }) }
        let chosen = Set<LocalPath>(try SourceTree(scanning: roots, options: options).rootPaths)
        return try zip(paths, roots).compactMap { given, root in
          let path: LocalPath = try given.resolved()
          return chosen.contains(path) ? (given, path, root.label, try Disk(holding: path)) : nil
        }
      }
    let registry = TransferRegistry(home, report: report)
    try await registry.records.locks.takingTurns {
      let (stored, pauses) = try await registry.records.read(.sends())
      let open: [String: [TransferRecord]] = Dictionary(grouping: stored.map(\.record).filter(\.isOpen)) {
        $0.order?.key ?? ""
      }
      registry.update { table in
        table.pauses = pauses
        for source in sources {
          for destination in destinations {
            let order = SendOrder(
              key: PathSource.key(of: [source.given], name: Array((name ?? "").utf8)), source: source.path,
              disk: source.disk, name: source.name,
              options: options, address: destination.address, isPinned: destination.isPinned)
            let earlier: [TransferRecord] =
              open[order.key]?.filter { $0.flow.device == destination.device.id } ?? []
            guard !earlier.contains(where: { $0.order?.repeats(order) == true }) else { continue }
            let interrupted: TransferRecord? = earlier.first {
              $0.order?.isQueued == false && !registry.records.locks.isClaimed($0.id)
            }
            enter(order, to: destination.device, continuing: interrupted, in: table)
          }
        }
      }
      await registry.flush()
    }
    try registry.records.checkLastSave()
    await home.store.checkpoint()
    await ControlClient(home).announceChange()
    return sources.map(\.given)
  }

  /// Adds the record for an order. If `earlier` is an interrupted send of the same path, the new record keeps
  /// its ID, so that the transfer resumes.
  private func enter(
    _ order: SendOrder, to device: Device, continuing earlier: TransferRecord?, in table: TransferTable
  ) {
    table.register(device)
    var record: TransferRecord = table.makeRecord(
      of: earlier?.resource ?? ResourceID(), in: Flow(device: device.id, direction: .outgoing),
      named: printable(order.name),
      origin: .send(order))
    record.version = earlier?.version ?? 0
    if earlier?.wish == .pause { record.wish = .pause }
    table.insert(record, saving: .durably)
  }

  /// Throws unless the destination supports the options, sends receipts, and is trusted or given by its full
  /// key.
  private func check(_ destination: Destination, _ options: FolderOptions) throws {
    try options.check(for: destination)
    if !destination.device.id.abilities.givesReceipts { throw FerryError.visitorsGiveNoReceipt }
    guard !destination.isApproved || destination.device.standing == .blocked else { return }
    throw FerryError(
      .refused, "\(destination.label) is not trusted, so nothing can be queued for it. Run `ferry pair`.")
  }
}

extension SendOrder {
  /// Returns whether `other` asks for exactly the same send as this order.
  fileprivate func repeats(_ other: SendOrder) -> Bool {
    source == other.source && disk == other.disk && name == other.name && options == other.options
      && address == other.address
  }
}
