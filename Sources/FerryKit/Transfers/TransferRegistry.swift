import FerryHome
import NearbyPlatform

/// Every transfer that this command has in hand.
package final class TransferRegistry: Sendable {
  private struct State {
    var transfers: [String: (number: Int, transfer: TrackedTransfer)] = [:]
    var begun: Int = 0
  }

  private let store: Store
  let report: @Sendable (Event) -> Void
  private let state: Watched<State> = Watched(State())
  /// Counts the moments at which buffers were given up.
  private let releases: Watched<Int> = Watched(0)

  init(store: Store, report: @escaping @Sendable (Event) -> Void) {
    self.store = store
    self.report = report
  }

  /// Oldest first.
  var all: [TrackedTransfer] { state.value.transfers.values.sorted { $0.number < $1.number }.map(\.transfer) }

  /// Registers a transfer. The caller must end it.
  package func begin(
    _ direction: TransferStatus.Direction, name: String, peer: Device, total: Int64?, entryCount: Int = 1
  ) -> TrackedTransfer {
    state.update { state in
      var id: String
      repeat { id = randomName(bytes: 3) } while state.transfers[id] != nil
      var status: TransferStatus = TransferStatus(
        id: id, direction: direction, name: printable(name), peer: peer, total: total)
      status.entryCount = entryCount
      let transfer: TrackedTransfer = TrackedTransfer(status, in: self)
      state.begun += 1
      state.transfers[id] = (state.begun, transfer)
      return transfer
    }
  }

  /// History is written first, so that whoever sees the event finds the record.
  func conclude(_ transfer: TransferStatus, as ending: TransferEnding, quietly: Bool) async {
    do {
      if let record = ending.record(of: transfer) { try await store.append([record]) }
    } catch {
      report(.warning("\"\(transfer.name)\" is missing from the history: \(error)"))
    }
    state.update { $0.transfers[transfer.id] = nil }
    noteRelease()
    if !quietly { ending.events(of: transfer).forEach(report) }
  }

  @Sendable func noteRelease() { releases.update { $0 += 1 } }

  /// Applies each change to the known devices to the transfers in hand, until cancelled.
  @Sendable func followDevices() async {
    for await _ in store.changes {
      for transfer in all {
        let before: Device = transfer.status.peer
        let peer: Device = store.device(before.id, calling: before.name)
        transfer.state.update { $0.status.peer = peer }
        if peer.standing == .blocked { transfer.steer(.cancel, reason: "the device was blocked") }
        if peer.isTrusted { transfer.steer(.accept) }
      }
    }
  }

  /// Returns memory to the system whenever work has ceased, until cancelled.
  func releaseMemoryWhenIdle() async throws {
    var handled: Int = 0
    while true {
      try await releases.wait { $0 != handled }
      try await Task.sleep(for: KitLimits.idleMemoryDelay)
      handled = releases.value
      if !all.contains(where: { $0.status.phase == .active }) { Buffer.releaseIdleMemory() }
    }
  }
}

/// Hex digits for telling things apart; no secret.
func randomName(bytes: Int) -> String {
  hexadecimal((0..<bytes).map { _ in UInt8.random(in: .min ... .max) })
}
