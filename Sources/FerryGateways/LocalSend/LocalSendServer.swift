import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// A LocalSend server with its discovery. It runs only while something uses it.
///
/// A process has two. The one with the lasting identity receives, or hears a receiver say that it has cancelled;
/// it announces itself only if it receives. The other has a passing identity, and is where devices answer a
/// command that only looks around.
actor LocalSendServer {
  nonisolated let devices: VerifiedDevices
  nonisolated let outgoing = OutgoingSessions()
  private let settings: Settings
  private let name: Locked<String>
  /// Nil if this is the server with the lasting identity.
  private let lasting: LocalSendServer?
  private var loading: Task<LocalSendIdentity, any Error>?
  private var running: (server: HTTPServer, api: LocalSendAPI)?
  private var users: Int = 0
  private var isVisible: Bool

  /// With `lasting`, it has a passing identity, and finds devices for that server.
  init(_ settings: Settings, passingFor lasting: LocalSendServer? = nil) {
    self.settings = settings
    self.lasting = lasting
    devices = lasting?.devices ?? VerifiedDevices()
    name = Locked(settings.name)
    isVisible = !settings.hidden
  }

  var isReceiving: Bool { running?.api.uploads != nil }

  func identity() async throws -> LocalSendIdentity {
    let loading: Task<LocalSendIdentity, any Error> =
      self.loading
      ?? Task { [settings, name, lasting] in
        let stored: LocalSendIdentity? = try await lasting?.identity()
        return try await onBlockingThreads {
          try stored.map(LocalSendIdentity.init(passingFor:)) ?? LocalSendIdentity(settings, name: name)
        }
      }
    self.loading = loading
    return try await loading.value
  }

  /// Starts a server that takes files until `shutDown`, and returns its port. It must be the first use.
  func start(receivingWith uploads: UploadEndpoints, stall: Duration) async throws -> UInt16 {
    try await addUser(uploads: uploads, port: settings.localsendPort, stall: stall)
  }

  /// Runs `body` with the server's port. If no receiver has started the server it takes any free port, so
  /// that it never keeps a receiver or the LocalSend app from starting.
  nonisolated func whileRunning(_ body: (_ port: UInt16) async throws -> Void) async throws {
    let port: UInt16 = try await addUser(uploads: nil, port: 0, stall: HTTPLimits.stall)
    var failure: (any Error)?
    do { try await body(port) } catch { failure = error }
    await removeUser()
    if let failure { throw failure }
  }

  /// Fills `devices` until cancelled. A passing identity is made anew for each network, so it links no two.
  nonisolated func search() async throws {
    while true {
      try await whileRunning { _ in
        guard let discovery = try await listenAndAnnounce() else { throw CancellationError() }
        try await discovery.waitUntilSpent()
      }
      await discardIdentity()
    }
  }

  func setVisible(_ isVisible: Bool) throws {
    self.isVisible = isVisible
    try listenAndAnnounce()
  }

  func rename(to newName: String) {
    name.withLock { $0 = newName }
    running?.api.discovery.announce()
  }

  /// Stops the server whoever still uses it.
  func shutDown() async {
    guard let (server, api) = exchange(&running, with: nil) else { return }
    await onBlockingThreads { server.stop() }
    await api.discovery.stop()
  }

  private func addUser(uploads: UploadEndpoints?, port: UInt16, stall: Duration) async throws -> UInt16 {
    let identity: LocalSendIdentity = try await identity()
    if let running {
      users += 1
      return running.server.port
    }
    let api = LocalSendAPI(
      identity: identity, discovery: MulticastDiscovery(identity: identity, devices: devices),
      uploads: uploads,
      outgoing: outgoing)
    let server: HTTPServer = try explainingPort(port, option: "--localsend-port") {
      try HTTPServer(
        port: port, interfaces: settings.interfaces, credentials: identity.pem, stall: stall, handler: api)
    }
    running = (server, api)
    users += 1
    return server.port
  }

  private func removeUser() async {
    users -= 1
    if users == 0 { await shutDown() }
  }

  private func discardIdentity() { loading = nil }

  /// A device that may not be seen only listens.
  @discardableResult
  private func listenAndAnnounce() throws -> MulticastDiscovery? {
    guard let (server, api) = running else { return nil }
    api.discovery.advertise(port: isVisible ? server.port : nil)
    try api.discovery.listen(on: settings.interfaces)
    api.discovery.announce()
    return api.discovery
  }
}
