import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

/// The `DeviceConnection` to a LocalSend device whose certificate has just been verified.
/// `LocalSendTransport` creates it, and a courier sends through it. LocalSend keeps no socket open, so the
/// connection lasts until it is closed or a send throws.
final class LocalSendConnection: DeviceConnection {
  let device: Device
  private let host: String
  private let sender: LocalSendSender
  /// The lock that lets one offer run at a time, because the LocalSend apps refuse a second offer.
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
          try await sender.send(tracked, to: device.id, at: host, limit: options.limit) { index, outcome in
            report([(tracked[index].resource.id, outcome)])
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
