import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources

/// The transport that finds LocalSend devices and sends to them. The service uses it like any other
/// `Transport`. It loads no library, opens no port and sends nothing until it is first used.
package final class LocalSendTransport: Transport {
  package let kind: DeviceID.Kind = .localsend
  let server: LocalSendServer
  private let temporaryServer: LocalSendServer
  private let sender: LocalSendSender

  /// Creates the transport. `pin` is sent only to a receiver that asks for a PIN.
  package init(_ settings: Settings, pin: String? = nil) {
    server = LocalSendServer(settings)
    temporaryServer = LocalSendServer(settings, passingFor: server)
    sender = LocalSendSender(server: server, pin: pin)
  }

  /// The server to search with. Only a receiver announces its stored identity to the network, and any other
  /// command searches under a temporary identity.
  private var searcher: LocalSendServer {
    get async { await server.isReceiving ? server : temporaryServer }
  }

  /// Loads or generates the identity in advance, because generating an RSA key takes up to a second.
  package func prepare() async throws { _ = try await searcher.identity() }

  package func rename(to name: String) async { await server.rename(to: name) }

  package func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws {
    try await race(
      { try await self.searcher.search() },
      {
        var known: [Sighting] = []
        await self.server.devices.watch { sightings in
          for old in known where !sightings.contains(where: { $0.device.id == old.device.id }) {
            found(Sighting(device: old.device, addresses: [], isNearby: false))
          }
          sightings.filter { !known.contains($0) }.forEach(found)
          known = sightings
        }
      })
  }

  /// Tries all `addresses` at once, and returns a connection to the first that answers with the expected
  /// certificate.
  package func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) async throws
    -> any DeviceConnection
  {
    try await withThrowingTaskGroup(of: LocalSendConnection.self) { [sender] group in
      for address in addresses {
        group.addTask {
          let device: Device = try await sender.identify(address, expecting: id).device
          return LocalSendConnection(to: device, at: address, sender: sender)
        }
      }
      defer { group.cancelAll() }
      var failure: any Error = NearbyError(.unreachable, "no address is known")
      while let outcome = await group.nextResult() {
        switch outcome {
        case .success(let connection): return connection
        case .failure(let error): failure = error
        }
      }
      throw failure
    }
  }
}
