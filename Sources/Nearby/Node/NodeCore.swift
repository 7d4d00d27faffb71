import NearbyPlatform
import NearbyWire

/// The state behind a `Node`: its event loop, ports, connections and sessions. Internal objects refer to the
/// core and not to the `Node`, so that releasing the `Node` can stop it.
///
/// Invariant behind `@unchecked Sendable`, here and in the objects that the core owns: mutable state is
/// touched only under the loop's lock. Synchronous methods expect the lock to be held, and `async` methods
/// take it. Debug builds assert this wherever a socket, a timer or a session's members are touched.
final class NodeCore: @unchecked Sendable {
  private struct WeakSession { weak var session: SessionCore? }

  let configuration: Node.Configuration
  /// The current display name. It starts as `configuration.name`, and `Node.rename` changes it.
  let name: Locked<String>
  let tls: TLSStarter
  let loop: EventLoop
  let interfaces: InterfacePolicy
  /// A random number for this run of the node, which tells apart processes that share one key.
  let instance: UInt64 = .random(in: 1 ... .max)
  let discovery: NodeDiscovery
  let invitations = IncomingQueue<Invitation>()
  let strangerBudget = StrangerBudget()
  /// The tasks to wake when the node suspends, resumes or stops, or the network changes. While the node is
  /// stopping, each closed connection wakes them too.
  let changes = WaitList()

  private(set) lazy var ports = Ports(core: self)
  private(set) lazy var pending = PendingConnections(core: self)
  private lazy var mediumListeners = MediumListeners(core: self)
  var blocked: Set<PeerID> = []
  var memberships: [Membership] = []
  /// The membership for each datagram token that this node has given out.
  var datagramReceivers: [UInt64: Membership] = [:]
  private(set) var isSuspended: Bool = false
  private(set) var isClosed: Bool = false
  /// A counter that grows when the network changes or the node resumes. A failed dial is then retried at
  /// once.
  private(set) var networkEpoch: Int = 0

  private var sessions: [WeakSession] = []
  private var connections: [ObjectIdentifier: Connection] = [:]
  /// The task that follows the `NetworkObserver`, or nil until something needs it.
  private var networkFollower: Task<Void, Never>?
  private var idleTimer: EventLoop.Token?

  var id: PeerID { configuration.identity.id }

  init(_ configuration: Node.Configuration) throws(NearbyError) {
    guard (1...SessionLimits.nameBytes).contains(configuration.name.utf8.count) else {
      throw NearbyError(
        .invalidArgument,
        "\"\(printable(configuration.name))\" cannot be a device's name: use 1 to \(SessionLimits.nameBytes) bytes."
      )
    }
    self.configuration = configuration
    name = Locked(configuration.name)
    interfaces = InterfacePolicy(
      names: configuration.network == nil ? configuration.interfaces : [],
      memory: configuration.network?.ports)
    do {
      loop = try EventLoop()
    } catch {
      throw NearbyError(.limitExceeded, "\(error).")
    }
    tls = TLSStarter(configuration.identity.credentials)
    let onNetwork: any Discovery =
      configuration.network.map { MemoryDiscovery(in: $0.directory) }
      ?? AvahiDiscovery(interfaces: configuration.interfaces)
    discovery = NodeDiscovery(
      type: configuration.service.registration,
      discoveries: [onNetwork] + configuration.media.compactMap { $0.makeDiscovery() },
      browser: PeerBrowser(loop: loop, interfaces: interfaces, ownID: configuration.identity.id))
  }

  func checkActive() throws(NearbyError) {
    if isClosed { throw .nodeClosed }
    if isSuspended { throw .nodeSuspended }
  }

  func checkIdentity() throws(NearbyError) {
    do {
      try tls.check()
    } catch {
      throw NearbyError(.identity, "\(error).")
    }
  }

  func listen(port: UInt16) throws(NearbyError) -> UInt16 {
    if let current = ports.listening, port == 0 || port == current { return current }
    try checkActive()
    try interfaces.checkPresent()
    try checkIdentity()
    if !interfaces.names.isEmpty { watchNetwork() }
    let chosen: UInt16 = try ports.listen(on: port)
    mediumListeners.start()
    return chosen
  }

  // MARK: Sessions

  func makeSession(_ options: Session.Options, encryption: Hello.Encryption) -> SessionCore {
    let session = SessionCore(node: self, options: options, encryption: encryption)
    sessions.removeAll { $0.session?.isClosed ?? true }
    sessions.append(WeakSession(session: session))
    if isClosed { session.close() }
    return session
  }

  func session(admitting id: PeerID, with key: UInt64) -> SessionCore? {
    sessions.lazy.compactMap(\.session).first { $0.admits(id, with: key) }
  }

  /// Returns the encryption setting for answering `hello`, before it is known which session will accept the
  /// peer. This is the node's own setting, unless that conflicts with the peer's and an open session has a
  /// different one.
  func encryption(toAnswer hello: Hello) -> Hello.Encryption {
    let own: Hello.Encryption = configuration.encryption.onWire
    guard own.agreement(with: hello.encryption) == nil else { return own }
    return sessions.compactMap(\.session).first { !$0.isClosed && $0.encryption != own }?.encryption ?? own
  }

  func block(_ id: PeerID) {
    blocked.insert(id)
    for membership in memberships where membership.peer.id == id {
      membership.end(NearbyError(.untrusted, "\(membership.peer) is blocked."), saying: Goodbye(.untrusted))
    }
    pending.closeAll(Goodbye(.untrusted)) { $0.connection.peerID == id }
    for request in sessions.compactMap(\.session).flatMap(\.requests) where request.peerID == id {
      request.withdraw(.failure(NearbyError(.untrusted, "\(request.connection.label) is blocked.")))
    }
  }

  // MARK: Connections

  func register(_ connection: Connection) {
    connections[ObjectIdentifier(connection)] = connection
    loop.cancelTimer(idleTimer.take())
  }

  func forget(_ connection: Connection) {
    connections[ObjectIdentifier(connection)] = nil
    pending.forget(connection)
    if isClosed { changes.wakeAll() }
    guard connections.isEmpty, !isClosed else { return }
    idleTimer = loop.schedule(after: NearbyLimits.idleTime, Buffer.releaseIdleMemory)
  }

  // MARK: Network changes

  /// Starts to watch for network changes, once. A failure is ignored, because the node still recovers from a
  /// change without the watch, only later.
  func watchNetwork() {
    guard networkFollower == nil, !isClosed, interfaces.memory == nil,
      let changes = try? NetworkObserver.shared.changes()
    else { return }
    networkFollower = Task.detached { [weak self] in
      while let slept = try? await changes.next(), let self {
        loop.locked { self.networkDidChange(afterSleeping: slept) }
      }
    }
  }

  func observeNetwork() -> AsyncStream<Void> {
    watchNetwork()
    let reportedEpoch = Locked<Int>(networkEpoch)
    return AsyncStream(unfolding: { [self] in
      let isOpen: Bool? = try? await loop.wait(on: changes) { () -> Bool? in
        let previousEpoch: Int = reportedEpoch.withLock { exchange(&$0, with: networkEpoch) }
        if previousEpoch != networkEpoch { return true }
        return isClosed ? false : nil
      }
      return isOpen == true ? () : nil
    })
  }

  private func networkDidChange(afterSleeping slept: Duration) {
    guard !isSuspended, !isClosed else { return }
    try? ports.reopen()
    if slept > .zero { Task { [discovery] in await discovery.refresh() } }
    if slept > SessionLimits.heartbeatInterval * (SessionLimits.silentIntervals + 1) {
      dropRemoteConnections()
    }
    for membership in memberships { membership.announceJoinDetails() }
    announceNewEpoch()
  }

  /// Fails the connections to other machines, whose peers gave them up while this machine slept. The heartbeat
  /// would need many seconds to find that out, and only then could the peers be dialled again.
  private func dropRemoteConnections() {
    for connection in connections.values where connection.route?.address.isLoopback == false {
      connection.fail(
        NearbyError(.connectionLost, "the connection to \(connection.label) ended during sleep."))
    }
  }

  private func announceNewEpoch() {
    networkEpoch += 1
    changes.wakeAll()
  }

  // MARK: Life cycle

  func suspend() {
    guard !isSuspended, !isClosed else { return }
    isSuspended = true
    mediumListeners.stop()
    for membership in memberships { membership.suspend() }
    leaveNetwork(saying: Goodbye(.suspending), because: .nodeSuspended)
  }

  func resume() throws(NearbyError) {
    if isClosed { throw .nodeClosed }
    guard isSuspended else { return }
    try ports.reopen()
    isSuspended = false
    if ports.listening != nil { mediumListeners.start() }
    for membership in memberships { membership.awaitReturn() }
    announceNewEpoch()
  }

  func stop() async {
    let tasks: [Task<Void, Never>] = loop.locked {
      isClosed = true
      for session in sessions.compactMap(\.session) { session.close() }
      leaveNetwork(saying: Goodbye(.left), because: .nodeClosed)
      invitations.finish()
      networkFollower?.cancel()
      return mediumListeners.stop() + [networkFollower].compactMap { $0 }
    }
    for task in tasks { await task.value }
    await discovery.stop()
    // Members' connections close by themselves, within `NearbyLimits.closingTime`.
    _ = try? await loop.wait(on: changes) { connections.values.contains(where: \.isMember) ? nil : () }
    loop.locked {
      for connection in connections.values { connection.fail(.nodeClosed) }
      loop.stop()
    }
    tls.stop()
  }

  private func leaveNetwork(saying goodbye: Goodbye, because error: NearbyError) {
    ports.close()
    pending.closeAll(goodbye) { _ in true }
    for connection in connections.values where !connection.isClosing { connection.fail(error) }
    for session in sessions.compactMap(\.session) { session.progress.wakeAll() }
    changes.wakeAll()
  }
}

extension NearbyError {
  static let nodeClosed = NearbyError(.closed, "the node has stopped.")
  static let nodeSuspended = NearbyError(.interrupted, "the node is suspended. Resume it first.")
  static let sessionClosed = NearbyError(.closed, "the session is closed.")
}
