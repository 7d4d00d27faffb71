import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// This process's one LocalSend server and beacon. They run only while something uses them.
///
/// Even a command that only sends needs a server: that is where devices answer an announcement, and
/// where a receiver says that it has cancelled.
actor LocalSendServer {
  nonisolated let roster: Roster = Roster()
  nonisolated let outgoing: OutgoingSessions = OutgoingSessions()
  private let settings: Settings
  private var loading: Task<LocalSendIdentity, any Error>?
  private var running: (server: HTTPServer, api: LocalSendAPI)?
  private var users: Int = 0
  private var isVisible: Bool

  init(_ settings: Settings) {
    self.settings = settings
    isVisible = !settings.hidden
  }

  func identity() async throws -> LocalSendIdentity {
    let loading: Task<LocalSendIdentity, any Error> =
      self.loading ?? Task { [settings] in try await onBlockingThreads { try LocalSendIdentity(settings) } }
    self.loading = loading
    return try await loading.value
  }

  /// Starts the server if need be, and returns its port. Each call needs a `release`.
  ///
  /// A receiver must come first, with its `desk`. Without one the server takes any free port, so that it
  /// never keeps a receiver or the LocalSend app from starting.
  func acquire(desk: UploadEndpoints? = nil, stall: Duration = HTTPLimits.stall) async throws -> UInt16 {
    let identity: LocalSendIdentity = try await identity()
    if let running {
      users += 1
      return running.server.port
    }
    let api: LocalSendAPI = LocalSendAPI(
      identity: identity, beacon: Beacon(identity: identity, roster: roster), desk: desk, outgoing: outgoing)
    let port: UInt16 = desk == nil ? 0 : settings.localsendPort
    let server: HTTPServer = try explainingPort(port, option: "--localsend-port") {
      try HTTPServer(
        port: port, interfaces: settings.interfaces, credentials: identity.pem, stall: stall, handler: api)
    }
    running = (server, api)
    users += 1
    return server.port
  }

  func release() async {
    users -= 1
    if users == 0 { await shutDown() }
  }

  /// Stops the server whoever still uses it.
  func shutDown() async {
    guard let (server, api) = exchange(&running, with: nil) else { return }
    await onBlockingThreads { server.stop() }
    await api.beacon.stop()
  }

  func setVisible(_ isVisible: Bool) throws {
    self.isVisible = isVisible
    try lookAround()
  }

  /// Listens for announcements and, if this device may be seen, makes one.
  func lookAround() throws {
    guard let (server, api) = running else { return }
    try api.beacon.listen(on: settings.interfaces)
    api.beacon.represent(port: isVisible ? server.port : nil, isReceiving: api.desk != nil)
    api.beacon.announce()
  }
}
