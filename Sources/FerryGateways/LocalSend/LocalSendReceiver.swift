import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// The service role that receives from LocalSend devices, when the `localsend` setting is on. It starts the
/// transport's server, and announces this device only while the device's visibility allows that.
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

  /// Starts the server with the given time limits, which tests shorten. `stall` applies to a silent
  /// connection, and `idle` to a session without requests.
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
    // Nothing may be announced until `run` has read this device's visibility on the current network.
    try await server.setVisible(false)
    port = try await server.start(receivingWith: uploads, stall: stall)
  }

  package func run() async {
    try? await race({ await self.followVisibility() }, { try await self.followInterfaces() })
    await server.shutDown()
    await uploads.close()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["localsend"] = "port \(port)" }

  private func followVisibility() async {
    for await isVisible in service.presence.visibility {
      do {
        try await server.setVisible(isVisible)
      } catch {
        service.report(.warning("LocalSend devices must be given this device's address: \(error)"))
      }
    }
  }

  /// Keeps a listener on each named interface, until the task is cancelled.
  private func followInterfaces() async throws {
    guard let changes = try? NetworkObserver.shared.changes() else { try await untilCancelled() }
    while true {
      do {
        try await server.followInterfaces()
      } catch {
        try Task.checkCancellation()
        service.report(.warning("LocalSend devices cannot reach every interface: \(error)"))
      }
      // There is no delay, so that the listener exists before the announcement that the change causes.
      try await changes.next(after: .zero)
    }
  }
}
