import FerryHome
import FerryKit
import NearbyPlatformHTTP

/// Receives from LocalSend devices.
package final class LocalSendReceiver: ServiceRole {
  private let service: Service
  private let server: LocalSendServer
  private let uploads: UploadEndpoints
  let port: UInt16

  package convenience init(_ reception: InboxService, service: Service, route: LocalSendTransport)
    async throws
  {
    try await self.init(
      reception, service: service, route: route, stall: HTTPLimits.stall, idle: GatewayLimits.localSendIdle)
  }

  init(
    _ reception: InboxService, service: Service, route: LocalSendTransport, stall: Duration, idle: Duration
  )
    async throws
  {
    let settings: Settings = service.home.settings
    self.service = service
    server = route.server
    uploads = UploadEndpoints(
      reception, store: service.home.store, identity: try await server.identity(),
      pin: settings.localsendPIN, idle: idle)
    port = try await server.start(receivingWith: uploads, stall: stall)
  }

  package func run() async {
    for await isVisible in service.visibility {
      do {
        try await server.setVisible(isVisible)
      } catch {
        service.report(.warning("LocalSend devices must be given this device's address: \(error)"))
      }
    }
    await server.shutDown()
    await uploads.close()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["localsend"] = "port \(port)" }
}
