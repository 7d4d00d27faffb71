import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources

/// Finds and reaches LocalSend devices. It loads, binds and sends nothing until it is used.
package final class LocalSendTransport: Transport {
  package let kind: DeviceID.Kind = .localsend
  let server: LocalSendServer
  private let passingServer: LocalSendServer
  private let sender: LocalSendSender

  /// `pin` is given to a receiver that asks for one.
  package init(_ settings: Settings, pin: String? = nil) {
    server = LocalSendServer(settings)
    passingServer = LocalSendServer(settings, passingFor: server)
    sender = LocalSendSender(server: server, pin: pin)
  }

  /// Only a receiver tells the whole network who it is.
  private var searcher: LocalSendServer {
    get async { await server.isReceiving ? server : passingServer }
  }

  /// An RSA key takes up to a second to make.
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
        do { return try outcome.get() } catch { failure = error }
      }
      throw failure
    }
  }
}
