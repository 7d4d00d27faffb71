import FerryHome
import NearbyPlatform
import NearbyResources

/// What `ferry status`, `resume` and `cancel` see of the outbox.
extension Outbox {
  package var items: [BacklogItem] {
    table.sorted { $0.key.bytes.lexicographicallyPrecedes($1.key.bytes) }.flatMap(rows)
  }

  package func retry(_ id: String) {
    guard let item = item(withID: id), let outcomes = table[item]?.outcomes else { return }
    table[item]?.outcomes = outcomes.filter { $0.value.hold == nil }
    requestSave(of: item)
    schedule(item, interrupting: false)
  }

  package func cancel(_ id: String) async {
    guard let item = item(withID: id) else { return }
    let tree: SourceTree? = try? await onBlockingThreads { [folder] in
      try SourceTree(item, in: try folder.folder(holding: item))
    }
    guard let tree else { return }
    table[item]?.outcomes[OutboxItem.anyDevice] = Outcome(tree, hold: "it was cancelled")
    requestSave(of: item)
    for leg in table[item]?.legs.values.map({ $0 }) ?? [] {
      if case .working(_, isSending: false) = leg { leg.stop() }
    }
  }

  /// The control socket steers many items in a row, so the table is indexed once for all of them.
  private func item(withID id: String) -> OutboxPath? {
    if shortIDs[id] == nil, !table.isEmpty {
      shortIDs = Dictionary(table.keys.map { ($0.shortID, $0) }) { first, _ in first }
    }
    return shortIDs[id]
  }

  private func rows(for item: OutboxPath, _ entry: OutboxItem) -> [BacklogItem] {
    func row(_ state: BacklogItem.State, _ reason: String, peer: String? = nil) -> BacklogItem {
      BacklogItem(id: item.shortID, name: item.description, state: state, reason: reason, peer: peer)
    }
    if let reason = entry.ignoredBecause { return [row(.ignored, reason)] }
    if let hold = entry.outcomes[OutboxItem.anyDevice]?.hold { return [row(.held, hold)] }
    switch addressees.destinations(for: item.folder) {
    case .failure(let nobody):
      return [row(.waiting, nobody.advice)]
    case .success(let destinations):
      return destinations.compactMap { destination in
        let peer: String = destination.label
        switch entry.legs[destination.device.id] {
        case .working(_, isSending: true): return nil
        case .working: return row(.waiting, entry.note ?? "waiting for \(peer) to appear", peer: peer)
        case .queued, .resting: return row(.waiting, entry.note ?? "queued for \(peer)", peer: peer)
        case nil:
          return entry.outcomes[destination.device.id.description]?.hold.map { row(.held, $0, peer: peer) }
        }
      }
    }
  }
}
