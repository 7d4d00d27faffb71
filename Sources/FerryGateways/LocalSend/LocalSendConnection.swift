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

  func send(_ resource: Resource, options: SendOptions, as transfer: TrackedTransfer) async throws -> Receipt
  {
    try await transfer.unlessCancelled { [self] in
      try await state.claim { !exchange(&$0.isBusy, with: true) }
      defer { state.update { $0.isBusy = false } }
      let outcome: Watched<Result<Receipt, any Error>> = Watched(.failure(CancellationError()))
      do {
        try await sender.send([(resource, transfer)], to: device.id, at: host, limit: options.limit) {
          outcome.set($1)
        }
      } catch {
        close()
        throw error
      }
      return try outcome.value.get()
    }
  }

  func waitUntilOver() async { try? await state.wait(until: \.isOver) }

  func close() { state.update { $0.isOver = true } }
}
