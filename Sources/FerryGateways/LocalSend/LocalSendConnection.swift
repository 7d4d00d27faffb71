import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

/// A LocalSend device that proved its certificate a moment ago. The protocol has no standing connection, so only
/// a failure tells that the device has gone.
final class LocalSendConnection: DeviceConnection {
  let device: Device
  private let host: String
  private let sender: LocalSendSender
  /// The apps take one offer at a time.
  private let turn = TaskLock()
  private let isOver = Watched<Bool>(false)

  init(to device: Device, at host: String, sender: LocalSendSender) {
    self.device = device
    self.host = host
    self.sender = sender
  }

  var address: String? { host }

  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    let tracked: [(resource: Resource, transfer: TrackedTransfer)] = items.compactMap { item in
      attempt.transfer(for: item.id).map { (item, $0) }
    }
    try await attempt.unlessAllWithdrawn { [self] in
      try await turn.holding {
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
  }

  func waitUntilOver() async { try? await isOver.wait { $0 } }

  func close() { isOver.set(true) }
}
