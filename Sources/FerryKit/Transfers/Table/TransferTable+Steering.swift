import FerryHome
import NearbyResources

/// Which transfers a steering command means.
package enum QueueSelection: Hashable, Sendable, Codable {
  case all
  /// Only a cancel may name one direction, since a pause is kept for the whole device.
  case device(DeviceID, only: TransferStatus.Direction? = nil)
  /// IDs, names and shell patterns. `SteeringClient` turns them all into IDs, which is all that a table takes.
  case names([String])

  package var isByName: Bool { if case .names = self { true } else { false } }

  func covers(_ transfer: TransferStatus) -> Bool {
    if case .names(let ids) = self { ids.contains(transfer.id) } else { covers(transfer.flow) }
  }

  func covers(_ flow: Flow) -> Bool {
    guard case .device(let device, let direction) = self else { return self == .all }
    return flow.device == device && flow.direction == direction ?? flow.direction
  }
}

/// What the user of this device decides, and what the other devices say of their users' decisions.
extension TransferTable {
  /// Returns the transfers that the command applied to.
  func steer(_ action: SteeringAction, _ selection: QueueSelection) -> [TransferRecord] {
    let isPauseOfQueue: Bool = !selection.isByName && (action == .pause || action == .resume)
    var chosen: [TransferRow] = rows(in: selection).filter {
      $0.record.heeds(action, isNamed: selection.isByName)
    }
    let records: [TransferRecord] = chosen.map(\.record)
    let earlierTasks: Int = work.tasks.count
    if isPauseOfQueue {
      if case .device(let device, _) = selection {
        pauses.set(action == .pause, for: device)
      } else {
        pauses.set(action == .pause, for: nil)
      }
      work.pauses = pauses
      work.isDurable = true
    }
    if action == .first { chosen.reverse() }
    for row in chosen {
      switch action {
      case .pause: apply(.paused, to: row)
      case .resume, .retry: apply(.resumed, to: row)
      case .cancel: apply(.cancelled(.user), to: row)
      case .first: apply(.putFirst(rank: -count()), to: row)
      case .accept, .decline: break
      }
    }
    guard isPauseOfQueue else { return records }
    // One note for the whole queue stands for those about its items.
    _ = work.takeNotes(after: earlierTasks)
    let note = SteeringNote(action == .pause ? .pause : .go, item: nil)
    let flows: [Flow] = peers.keys.flatMap {
      [Flow(device: $0, direction: .incoming), Flow(device: $0, direction: .outgoing)]
    }
    work.tasks += flows.filter { selection.covers($0) && (action == .resume || sharesPauses(in: $0)) }.map {
      .say(note, $0)
    }
    return records
  }

  // MARK: The other device

  /// Pauses of a whole queue are no business of a stranger that has nothing under way here.
  func sharesPauses(in flow: Flow) -> Bool {
    flow.direction == .outgoing || device(flow.device).isTrusted || drops[flow] != nil
  }

  /// What to say first on each connection: every pause, and every cancel that has not been heard.
  func standingNotes(in flow: Flow) -> [SteeringNote] {
    let standing: TransferRecord.Wish = sharesPauses(in: flow) ? pauses.wish(for: flow.device) : .go
    let notes: [SteeringNote] = rows.values.compactMap { row in
      let record: TransferRecord = row.record
      guard record.mayBeKnown, record.flow == flow else { return nil }
      if record.hasCancelToSay {
        return SteeringNote(.cancel, item: record.resource, version: record.version)
      }
      guard record.outcome == nil, record.isOpen, record.wish != standing else { return nil }
      return SteeringNote(record.wish == .pause ? .pause : .go, item: record.resource)
    }
    return (standing == .pause ? [SteeringNote(.pause, item: nil)] : []) + notes
  }

  func hear(_ note: SteeringNote, in flow: Flow) {
    guard let resource = note.item else { return hearOfQueue(note.kind, in: flow) }
    let id: TransferID = id(of: resource, in: flow)
    if rows[id] == nil, note.kind == .cancel {
      // The inbox may hold a part of it, or all, that an earlier run never wrote down.
      guard flow.direction == .incoming, device(flow.device).isTrusted, rows.count < KitLimits.records else {
        return work.tasks.append(.say(SteeringNote(.heard, item: resource, version: note.version), flow))
      }
      var record: TransferRecord = makeRecord(of: resource, in: flow, named: "", origin: .offer, id: id)
      record.version = note.version
      enter(record, saving: .later)
    }
    guard let row = rows[id] else { return }
    // A pause of one item is news even if that item had not begun.
    if note.kind == .pause, row.record.isOutgoing, row.record.outcome == nil, row.record.stage != .idle {
      row.record.isShown = true
    }
    apply(.heard(note.kind, version: note.version), to: row)
  }

  func disconnect(_ flow: Flow) {
    guard flow.direction == .outgoing else { return }
    pausingPeers.remove(flow.device)
    for row in rows.values where row.record.isPausedByPeer && row.record.flow == flow {
      apply(.disconnected, to: row)
    }
  }

  private func hearOfQueue(_ kind: SteeringNote.Kind, in flow: Flow) {
    guard kind == .go || kind == .pause, sharesPauses(in: flow) else { return }
    if flow.direction == .outgoing, kind == .pause { pausingPeers.insert(flow.device) }
    if flow.direction == .outgoing, kind == .go { pausingPeers.remove(flow.device) }
    for row in rows.values where row.record.flow == flow { apply(.heard(kind), to: row) }
  }

  /// In the order of the IDs, or else of the queue.
  private func rows(in selection: QueueSelection) -> [TransferRow] {
    guard case .names(let ids) = selection else {
      return rows.values.filter { selection.covers($0.record.flow) }.sorted {
        $0.record.rank < $1.record.rank
      }
    }
    let byID: [String: [TransferRow]] = Dictionary(grouping: rows.values, by: \.record.id.description)
    return ids.flatMap { byID[$0] ?? [] }
  }
}

extension TransferRecord {
  /// Lifting the pause of a queue revives nothing, so `resume` means a held item only if it names it.
  func heeds(_ action: SteeringAction, isNamed: Bool) -> Bool {
    switch action {
    case .pause: isOpen && wish == .go
    case .resume: (isOpen && wish == .pause) || (isNamed && isHeld)
    case .retry: isHeld
    case .cancel: isOpen
    case .first: isOpen && isOutgoing
    case .accept, .decline: false
    }
  }
}
