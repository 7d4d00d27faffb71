import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

/// Finds LocalSend devices and sends to them. It loads, binds and sends nothing until it is used.
package final class LocalSendTransport: Transport {
  package let kind: DeviceID.Kind = .localsend
  let server: LocalSendServer
  private let sender: LocalSendSender

  /// `pin` is given to a receiver that asks for one.
  package init(_ settings: Settings, pin: String? = nil) {
    server = LocalSendServer(settings)
    sender = LocalSendSender(server: server, pin: pin)
  }

  package func discover(_ found: @escaping @Sendable ([Sighting]) -> Void) async throws {
    try await server.discover(found)
  }

  package func identify(_ address: String) async throws -> Sighting { try await sender.identify(address) }

  package func deliver(
    _ resource: Resource, to id: DeviceID, at address: String, transfer: TrackedTransfer, limit: RateLimit?
  ) async throws -> Receipt {
    let outcome: Watched<Result<Receipt, any Error>> = Watched(.failure(CancellationError()))
    try await sender.send([(resource, transfer)], to: id, at: address, limit: limit) { outcome.set($1) }
    return try outcome.value.get()
  }
}
