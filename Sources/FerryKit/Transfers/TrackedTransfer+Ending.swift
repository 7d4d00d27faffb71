import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// The ways a transfer ends. Only the first call counts.
extension TrackedTransfer {
  package func fail(_ reason: String) async {
    await end(.failed, detail: reason) { [.failed($0, reason: reason)] }
  }

  package func endCancelled(_ reason: String) async {
    let reason: String = state.value.cancellation ?? reason
    await end(.cancelled, detail: reason) { [.cancelled($0, reason: reason)] }
  }

  /// For a download, which has no receipt.
  package func endDelivered() async {
    await end(.delivered, detail: nil) { [.delivered($0, isComplete: true, identical: 0)] }
  }

  func endDeclined(_ reason: String) async {
    await end(.declined, detail: reason) { [.declined($0, reason: reason)] }
  }

  /// Leaves no history, since the transfer may yet be finished.
  func endInterrupted() {
    let wasAnnounced: Bool = state.value.wasAnnounced
    _ = close(as: nil) { wasAnnounced ? [.interrupted($0)] : [] }
  }

  func end(with receipt: Receipt) async {
    settle(bytes: receipt.bytes)
    let first: String? = receipt.skipped.first.map {
      "\(receipt.skipped.count) left out; \($0.path): \($0.reason)"
    }
    await end(receipt.isComplete ? .delivered : .partial, detail: first) { status in
      Self.remarks(on: status, skipped: receipt.skipped, renamed: receipt.renamed)
        + [.delivered(status, isComplete: receipt.isComplete, identical: receipt.identicalCount)]
    }
  }

  func end(
    with arrivals: [Arrival], missing: [Omission] = [], paths: [LocalPath], text: String?, resource: [UInt8]?
  ) async {
    if !arrivals.isEmpty { settle(bytes: arrivals.reduce(0) { $0 &+ $1.bytes }) }
    let skipped: [Omission] = arrivals.flatMap(\.skipped) + missing
    let detail: String? = text.map(printable) ?? paths.first?.description
    await end(skipped.isEmpty ? .received : .partial, detail: detail, resource: resource) { status in
      Self.remarks(on: status, skipped: skipped, renamed: arrivals.flatMap(\.renamed))
        + [.received(status, paths: paths, text: text)]
    }
  }

  func end(with error: any Error) async {
    let code: NearbyError.Code? = (error as? NearbyError)?.code
    if isCancelled || code == .cancelled {
      await endCancelled("\(error)")
    } else if error is CancellationError || Task.isCancelled {
      endInterrupted()
    } else if code == .declined {
      await endDeclined("\(error)")
    } else {
      await fail("\(error)")
    }
  }

  /// The last progress report shows the whole, also of a stream and of files that were there already.
  private func settle(bytes: Int64) {
    change { state in
      state.status.bytes = bytes
      state.status.total = state.status.total ?? bytes
      return state.status.phase == .active ? .progress(state.status) : nil
    }
  }

  private static func remarks(on status: TransferStatus, skipped: [Omission], renamed: [Rename]) -> [Event] {
    skipped.map { .skipped(status, path: $0.path, reason: $0.reason) }
      + renamed.map { .renamed(status, path: $0.path, newName: $0.newName) }
  }

  /// History is written first, so that whoever sees the event finds the record.
  private func end(
    _ outcome: HistoryRecord.Outcome, detail: String?, resource: [UInt8]? = nil,
    events: (TransferStatus) -> [Event]
  ) async {
    let isFirst: Bool = state.update { state in
      defer { state.outcome = state.outcome ?? outcome }
      return state.outcome == nil && !state.isEnded
    }
    guard isFirst else { return }
    let last: TransferStatus = status
    let record: HistoryRecord = HistoryRecord(
      time: FileTime.now.seconds, direction: last.direction, peer: last.peer, name: last.name,
      bytes: last.bytes, outcome: outcome, detail: detail)
    do {
      try await registry.store.append(record, resource: resource)
    } catch {
      registry.report(.warning("\"\(last.name)\" is missing from the history: \(error)"))
    }
    _ = close(as: outcome, events)
  }
}
