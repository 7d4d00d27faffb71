import FerryHome
import NearbyResources

/// Applies the steering commands of this device's user, and the steering notes of other devices.
extension TransferTable {
  /// Applies a steering command. Returns the affected records as they were before the command.
  func steer(_ action: SteeringAction, _ selection: QueueSelection) -> [TransferRecord] {
    let isPauseOfQueue: Bool = !selection.isByName && (action == .pause || action == .resume)
    var chosen: [TransferRow] = rows(in: selection).filter {
      $0.record.accepts(action, isNamed: selection.isByName)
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
    // Each `putFirst` goes ahead of the previous `putFirst`, so reversing keeps the order that the user gave.
    if action == .first { chosen.reverse() }
    for row in chosen {
      switch action {
      case .pause: apply(.paused, to: row)
      case .resume, .retry: apply(.resumed, to: row)
      case .cancel: apply(.cancelled(.user), to: row)
      case .first: apply(.putFirst(rank: -nextSerial()), to: row)
      case .accept, .decline: break
      }
    }
    guard isPauseOfQueue else { return records }
    // One note about the whole queue replaces the notes about its individual items.
    _ = work.takeNotes(after: earlierTasks)
    let note = SteeringNote(action == .pause ? .pause : .go, item: nil)
    let flows: [Flow] = peers.keys.flatMap {
      [Flow(device: $0, direction: .incoming), Flow(device: $0, direction: .outgoing)]
    }
    work.tasks += flows.filter { selection.covers($0) && (action == .resume || sharesPauses(in: $0)) }.map {
      .sendNote(note, $0)
    }
    return records
  }

  // MARK: The other device

  /// Returns whether pauses of a whole queue are exchanged with `flow`'s device. They always are, except with
  /// a sender that is not trusted and has no drop in progress.
  func sharesPauses(in flow: Flow) -> Bool {
    flow.direction == .outgoing || device(flow.device).isTrusted || drops[flow] != nil
  }

  /// Returns the steering notes to send at the start of each connection: the pause of the whole queue, the
  /// items that are paused or resumed apart from it, and the cancels that are ready to be sent. Items that
  /// the other device cannot know of are left out.
  func initialNotes(in flow: Flow) -> [SteeringNote] {
    let standing: TransferRecord.Wish = sharesPauses(in: flow) ? pauses.wish(for: flow.device) : .go
    let notes: [SteeringNote] = rows.values.compactMap { row in
      let record: TransferRecord = row.record
      guard record.mayBeKnown, record.flow == flow else { return nil }
      if record.hasCancelToSend {
        return SteeringNote(.cancel, item: record.resource, version: record.version)
      }
      guard record.outcome == nil, record.isOpen, record.wish != standing else { return nil }
      return SteeringNote(record.wish == .pause ? .pause : .go, item: record.resource)
    }
    return (standing == .pause ? [SteeringNote(.pause, item: nil)] : []) + notes
  }

  /// Applies a steering note from the other device.
  func receiveNote(_ note: SteeringNote, in flow: Flow) {
    guard let resource = note.item else {
      receiveQueueNote(note.kind, in: flow)
      return
    }
    let id: TransferID = id(of: resource, in: flow)
    if rows[id] == nil, note.kind == .cancel {
      // The inbox may hold content that an earlier run never recorded, so a trusted sender's cancel gets a
      // record that discards the content. Any other cancel is only acknowledged.
      guard flow.direction == .incoming, device(flow.device).isTrusted, rows.count < KitLimits.records else {
        work.tasks.append(.sendNote(SteeringNote(.heard, item: resource, version: note.version), flow))
        return
      }
      var record: TransferRecord = makeRecord(of: resource, in: flow, named: "", origin: .offer, id: id)
      record.version = note.version
      insert(record, saving: .later)
    }
    guard let row = rows[id] else { return }
    // The receiver's pause of a single item is reported even if the item has had no event yet.
    if note.kind == .pause, row.record.isOutgoing, row.record.outcome == nil, row.record.stage != .idle {
      row.record.isShown = true
    }
    apply(.noteReceived(note.kind, version: note.version), to: row)
  }

  /// Clears the pauses that a receiver has set, once the connection to that receiver has ended.
  func disconnect(_ flow: Flow) {
    guard flow.direction == .outgoing else { return }
    pausingPeers.remove(flow.device)
    for row in rows.values where row.record.isPausedByPeer && row.record.flow == flow {
      apply(.disconnected, to: row)
    }
  }

  private func receiveQueueNote(_ kind: SteeringNote.Kind, in flow: Flow) {
    guard kind == .go || kind == .pause, sharesPauses(in: flow) else { return }
    if flow.direction == .outgoing, kind == .pause { pausingPeers.insert(flow.device) }
    if flow.direction == .outgoing, kind == .go { pausingPeers.remove(flow.device) }
    for row in rows.values where row.record.flow == flow { apply(.noteReceived(kind), to: row) }
  }

  /// Returns the selected rows, in the order of the given IDs or else by rank.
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
  /// Returns whether a steering action applies to this transfer. `isNamed` means that the command named the
  /// item. Resuming a whole queue only lifts pauses. An item that is held, which means that it will not be
  /// tried again until the user acts, is resumed only if it is named.
  func accepts(_ action: SteeringAction, isNamed: Bool) -> Bool {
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
