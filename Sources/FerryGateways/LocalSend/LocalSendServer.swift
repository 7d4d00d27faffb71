import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// A LocalSend HTTPS server together with its multicast discovery. It runs only while a receiver, a send or a
/// search uses it. `LocalSendTransport` owns two of them.
///
/// The server with the stored identity receives files, and takes the cancels of devices that this process
/// sends to. It is announced only if it receives. The server with a temporary identity collects the replies
/// to a search.
actor LocalSendServer {
  private struct Running {
    let server: HTTPServer
    let listeners: PortListeners
    let port: UInt16
    let api: LocalSendAPI
  }

  nonisolated let devices: VerifiedDevices
  nonisolated let outgoing = OutgoingSessions()
  private let settings: Settings
  private let name: Locked<String>
  /// The server that has the stored identity, or nil if this is that server.
  private let storedServer: LocalSendServer?
  private var loading: Task<LocalSendIdentity, any Error>?
  private var running: Running?
  /// Held while the server starts, so that two users do not each start one.
  private let starting = TaskLock()
  /// The number of receivers, sends and searches that are using the server. It stops when none is left.
  private var users: Int = 0
  private var isVisible: Bool

  /// Creates a server that is not running yet. If `storedServer` is given, the new server has a temporary
  /// identity, and adds the devices that it finds to that server's list.
  init(_ settings: Settings, passingFor storedServer: LocalSendServer? = nil) {
    self.settings = settings
    self.storedServer = storedServer
    devices = storedServer?.devices ?? VerifiedDevices()
    name = Locked(settings.name)
    isVisible = !settings.hidden
  }

  var isReceiving: Bool { running?.api.uploads != nil }

  /// Returns this server's identity, which is loaded or generated on the first call.
  func identity() async throws -> LocalSendIdentity {
    let loading: Task<LocalSendIdentity, any Error> =
      self.loading
      ?? Task { [settings, name, storedServer] in
        let stored: LocalSendIdentity? = try await storedServer?.identity()
        return try await onBlockingThreads {
          if let stored { return try LocalSendIdentity(passingFor: stored) }
          return try LocalSendIdentity(settings, name: name)
        }
      }
    self.loading = loading
    return try await loading.value
  }

  /// Starts the server as a receiver until `stop` is called, and returns its port. The server must not be
  /// running already.
  func start(receivingWith uploads: UploadEndpoints, stall: Duration) async throws -> UInt16 {
    try await addUser(uploads: uploads, port: settings.localsendPort, stall: stall)
  }

  /// Keeps the server running during `body`, which gets its port. Unless a receiver has started the server,
  /// it takes a free port, so that the standard port stays available to a receiver or the LocalSend app.
  nonisolated func whileRunning(_ body: (_ port: UInt16) async throws -> Void) async throws {
    let port: UInt16 = try await addUser(uploads: nil, port: 0, stall: HTTPLimits.stall)
    var failure: (any Error)?
    do {
      try await body(port)
    } catch {
      failure = error
    }
    await removeUser()
    if let failure { throw failure }
  }

  /// Adds nearby devices to `devices` until the task is cancelled. A temporary identity is replaced on each
  /// network, so that it cannot be used to track this machine between networks.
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

  /// Listens on the named interfaces that have appeared since the server started.
  func followInterfaces() async throws { try await running?.listeners.update() }

  /// Stops the server and its discovery, even if it still has users.
  func shutDown() async {
    guard let stopped = exchange(&running, with: nil) else { return }
    await stopped.listeners.close()
    await onBlockingThreads { stopped.server.stop() }
    await stopped.api.discovery.stop()
  }

  /// Counts one more user, starts the server if it is not running, and returns its port.
  private func addUser(uploads: UploadEndpoints?, port: UInt16, stall: Duration) async throws -> UInt16 {
    try await starting.holding { @Sendable in try await self.addUserInTurn(uploads, port: port, stall: stall)
    }
  }

  private func addUserInTurn(_ uploads: UploadEndpoints?, port: UInt16, stall: Duration) async throws
    -> UInt16
  {
    let identity: LocalSendIdentity = try await identity()
    if let running {
      users += 1
      return running.port
    }
    let api = LocalSendAPI(
      identity: identity, discovery: MulticastDiscovery(identity: identity, devices: devices),
      uploads: uploads,
      outgoing: outgoing)
    let server = try HTTPServer(credentials: identity.pem, stall: stall, handler: api)
    let listeners = PortListeners(interfaces: settings.interfaces, admit: server.adopt)
    do {
      let number: UInt16 = try await explainingPort(port, option: "--localsend-port") { @Sendable in
        try await listeners.open(on: port)
      }
      running = Running(server: server, listeners: listeners, port: number, api: api)
      users += 1
      return number
    } catch {
      await onBlockingThreads { server.stop() }
      throw error
    }
  }

  private func removeUser() async {
    users -= 1
    if users == 0 { await shutDown() }
  }

  private func discardIdentity() { loading = nil }

  /// Listens for other devices' announcements, and announces this device if it is visible. Returns the
  /// discovery, or nil if the server is not running.
  @discardableResult
  private func listenAndAnnounce() throws -> MulticastDiscovery? {
    guard let api = running?.api else { return nil }
    api.discovery.advertise(port: isVisible ? running?.port : nil)
    try api.discovery.listen(on: settings.interfaces)
    api.discovery.announce()
    return api.discovery
  }
}
