import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

/// A LocalSend device that proved its certificate a moment ago. The protocol has no standing connection, so only
/// a failure tells that the device has gone.
final class LocalSendConnection: DeviceConnection {
  private struct State {
    /// The apps take one offer at a time.
    var isBusy: Bool = false
    var isOver: Bool = false
  }

  let device: Device
  private let host: String
  private let sender: LocalSendSender
  private let state: Watched<State> = Watched(State())

  init(to device: Device, at host: String, sender: LocalSendSender) {
    self.device = device
    self.host = host
    self.sender = sender
  }

  var address: String? { host }

  var saysWhenItAsks: Bool { false }

  func send(
    _ items: [Resource], options: SendOptions, as list: TransferList,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    let tracked: [(resource: Resource, transfer: TrackedTransfer)] = items.compactMap { item in
      list.transfer(for: item.id).map { (item, $0) }
    }
    try await list.unlessAllWithdrawn { [self] in
      try await state.claim { !exchange(&$0.isBusy, with: true) }
      defer { state.update { $0.isBusy = false } }
      do {
        try await sender.send(tracked, to: device.id, at: host, limit: options.limit) {
          report([(tracked[$0].resource.id, $1)])
        }
      } catch {
        close()
        throw error
      }
    }
  }

  func waitUntilOver() async { try? await state.wait(until: \.isOver) }

  func close() { state.update { $0.isOver = true } }
}
