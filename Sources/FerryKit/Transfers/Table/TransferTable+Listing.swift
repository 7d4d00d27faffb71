import FerryHome

/// Converts records into the statuses and events that users see.
extension TransferTable {
  func status(of row: TransferRow) -> TransferStatus {
    let record: TransferRecord = row.record
    var status = TransferStatus(
      id: record.id.description, direction: record.flow.direction, name: record.name,
      peer: device(record.flow.device), total: record.size.bytes)
    status.bytes = record.bytes
    status.entryCount = record.size.entries
    if record.attempt != nil { status.carriers = row.carriers }
    status.fileCount = record.size.files
    status.listSize = row.listSize.map(Int.init)
    if record.outcome == nil, record.wish == .pause || record.isPausedByPeer {
      status.phase = .paused
      status.reason = record.wish == .pause ? nil : TransferStatus.pausedThere
    } else if record.isFlowing {
      status.phase = .active
      status.bytesPerSecond = record.bytesPerSecond
    } else {
      status.reason = record.delay?.message
    }
    return status
  }

  func event(_ milestone: TransferEffect.Milestone, of row: TransferRow) -> Event {
    var status: TransferStatus = status(of: row)
    switch milestone {
    case .offer:
      status.phase = .waiting
      status.bytes = 0
      return .offer(status)
    case .started, .progress:
      // A record that ended in the same change is no longer flowing, but its progress event must be active.
      if status.phase == .waiting { status.phase = .active }
      return milestone == .started ? .started(status) : .progress(status)
    case .waiting: return .waiting(status)
    case .paused: return .paused(status)
    case .resumed: return .resumed(status)
    case .interrupted: return .interrupted(status)
    }
  }

  var unfinishedDrops: [QueueStatus] {
    drops.filter { $0.value.openCount > 0 }.map {
      $0.value.status(of: $0.key, with: device($0.key.device), at: now)
    }
  }

  /// Adds up to `limit` transfers and up to `limit` waiting outbox items to a status report. Held and flowing
  /// transfers come first.
  func describe(in report: inout StatusReport, limit: Int) {
    report.queues += unfinishedDrops
    report.isPaused = pauses.isAllPaused
    let exceptions: [Device] = pauses.exceptions.map(device).sorted { $0.name < $1.name }
    report.pausedDevices = pauses.isAllPaused ? [] : exceptions
    report.exemptDevices = pauses.isAllPaused ? exceptions : []
    let listed: [(row: TransferRow, order: (Int, Int64))] = rows.values.compactMap { row in
      let comesFirst: Bool = row.record.isHeld || row.record.isFlowing
      return row.record.isListed ? (row, (comesFirst ? 0 : 1, row.record.rank)) : nil
    }
    for (row, _) in listed.sorted(by: { $0.order < $1.order }) {
      let record: TransferRecord = row.record
      if let item = record.item, !record.isShown {
        guard report.backlog.count < limit else {
          report.backlogOmitted += 1
          continue
        }
        report.backlog.append(backlogItem(for: row, at: item))
      } else if record.order != nil, record.item == nil, !record.isAttended {
        report.unfinishedSends.append(status(of: row))
      } else if report.transfers.count < limit {
        var status: TransferStatus = status(of: row)
        status.item = record.item?.description
        report.transfers.append(status)
      } else {
        report.transfersOmitted += 1
      }
    }
  }

  private func backlogItem(for row: TransferRow, at item: OutboxPath) -> BacklogItem {
    let record: TransferRecord = row.record
    let peer: String? = record.flow.device == .unassigned ? nil : device(record.flow.device).label
    var listed = BacklogItem(
      id: record.id.description, name: item.description, state: record.isHeld ? .held : .waiting,
      reason: reason(for: row, to: peer ?? "a device"), peer: peer)
    // A paused item is not marked, so that confirming the unconfirmed items does not send it too.
    listed.isUnconfirmed = record.isUnconfirmed && peer != nil && record.wish == .go
    return listed
  }

  private func reason(for row: TransferRow, to peer: String) -> String {
    let record: TransferRecord = row.record
    if let reason = record.holdReason { return reason }
    if record.wish == .pause, record.isOpen { return BacklogItem.pausedReason }
    if record.isPausedByPeer { return TransferStatus.pausedThere }
    if let delay = record.delay { return delay.message }
    guard let absence = row.queue?.absence else { return "queued for \(peer)" }
    return absence == .deviceAway ? "waiting for \(peer) to appear" : absence.message
  }
}

extension TransferRecord {
  /// Whether `ferry status` lists the transfer. A delivered item is listed only while its move to Sent is
  /// delayed.
  fileprivate var isListed: Bool {
    !isReleased && (isOpen || isHeld || (outcome == .arrived && delay != nil))
  }
}
