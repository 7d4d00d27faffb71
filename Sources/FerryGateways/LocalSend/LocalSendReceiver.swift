import FerryHome
import FerryKit
import NearbyPlatformHTTP

/// Receives from LocalSend devices.
package final class LocalSendReceiver: ServiceRole {
  private let service: Service
  private let server: LocalSendServer
  private let uploads: UploadEndpoints
  let port: UInt16

  package convenience init(_ inbox: InboxService, service: Service, transport: LocalSendTransport)
    async throws
  {
    try await self.init(
      inbox, service: service, transport: transport, stall: HTTPLimits.stall,
      idle: GatewayLimits.localSendIdle)
  }

  init(
    _ inbox: InboxService, service: Service, transport: LocalSendTransport, stall: Duration, idle: Duration
  )
    async throws
  {
    let settings: Settings = service.home.settings
    self.service = service
    server = transport.server
    uploads = UploadEndpoints(
      inbox, store: service.home.store, identity: try await server.identity(),
      pin: settings.localsendPIN, idle: idle)
    // Nothing may be announced before `run` has learned who is to see this device here.
    try await server.setVisible(false)
    port = try await server.start(receivingWith: uploads, stall: stall)
  }

  package func run() async {
    for await isVisible in service.presence.visibility {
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
