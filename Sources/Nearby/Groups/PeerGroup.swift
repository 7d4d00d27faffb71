import FoundationEssentials
import NearbyPlatform

/// Everyone nearby who runs one service and is trusted, joined without questions, and exchanging `Codable` values.
///
/// Traffic is always encrypted. Make the group, say which types it receives, and start it. It runs until `stop`,
/// or until it is released.
public final class PeerGroup: Sendable {
  /// The group's node, to block a key or to suspend. Leave its `invitations` to the group.
  public let node: Node
  /// The group's session, for streams, resources and pairing codes. Leave its `messages` to the group.
  public let session: Session

  private let handlers = ValueHandlers()
  private let unreadFailures = IncomingQueue<NearbyError>()
  private let work = Locked<Task<Void, Never>?>(nil)

  /// A group that has not started.
  ///
  /// - Parameters:
  ///   - service: The application's protocol.
  ///   - name: This device's display name.
  ///   - trust: Who may join. With `.any`, that is anyone on the network who knows the name of the service.
  ///   - identity: This device's key; by default a new one.
  ///   - interfaces: See `Node.Configuration.interfaces`.
  ///   - network: See `Node.Configuration.network`.
  public init(
    service: ServiceType, name: String, trust: TrustPolicy, identity: Identity? = nil,
    interfaces: [String] = [],
    network: MemoryNetwork? = nil
  ) throws {
    var configuration = Node.Configuration(
      service: service, name: name, identity: try identity ?? .generate(), interfaces: interfaces,
      trust: trust,
      encryption: .required)
    configuration.network = network
    node = try Node.start(configuration)
    // Everyone invites everyone, which leaves nobody to introduce.
    session = node.makeSession(
      Session.Options(introducesMembers: false, reconnectionTimeout: NearbyLimits.groupReconnectionTime))
  }

  deinit {
    work.withLock { $0 }?.cancel()
    _ = node.beginParting()
  }

  /// Has `handler` called with each value of `type` and its sender. Do this before `start`, so as to miss none.
  ///
  /// Handlers run one at a time, in the order that the values came, and a slow one slows the senders. A type is known
  /// by its bare name, such as `Move`. Throws `.invalidArgument` if a type of that name has a handler already.
  public func receive<Value: Decodable & Sendable>(
    _ type: Value.Type, _ handler: @escaping @Sendable (Value, Peer) async throws -> Void
  ) throws(NearbyError) {
    try handlers.add(type, handler)
  }

  /// Advertises, and from then on joins every trusted peer that is or comes nearby. Throws `.discovery` if it cannot,
  /// and may then be called again.
  public func start() async throws {
    try await node.advertise()
    work.withLock { [node, session, handlers, unreadFailures] work in
      guard work == nil else { return }
      work = Task { await Self.run(node, session, handlers, failures: unreadFailures) }
    }
  }

  /// Leaves the group for good, as `Node.stop` does. A handler may call it.
  public func stop() async {
    work.withLock { $0 }?.cancel()
    handlers.removeAll()
    await node.stop()
    session.loop.locked { unreadFailures.finish() }
  }

  /// Sends `value` to `peers`, or to all who are members now, as `Session.send(_:to:delivery:)` does. It is not kept for
  /// those who join later.
  public func send(_ value: some Encodable, to peers: [Peer]? = nil, delivery: Delivery = .reliable)
    async throws
  {
    try await session.send(ValueHandlers.pack(value), to: peers, delivery: delivery)
  }

  /// See `Session.snapshots`.
  public var snapshots: AsyncThrowingStream<PeerSnapshot, any Error> { session.snapshots }

  /// What went wrong where nobody could be thrown to: a peer that cannot be joined, a value that has no handler or
  /// does not decode, or a handler's own error. The group carries on. Only the latest 256 unread ones are kept.
  public var failures: Incoming<NearbyError> { unreadFailures.incoming(on: session.loop) { $0 } }

  private static func run(
    _ node: Node, _ session: Session, _ handlers: ValueHandlers, failures: IncomingQueue<NearbyError>
  ) async {
    let report: @Sendable (any Error) -> Void = { error in
      guard let error = error as? NearbyError, error.code != .closed else { return }
      session.loop.locked {
        if failures.items.count >= NearbyLimits.unreadGroupFailures { _ = failures.items.popFirst() }
        failures.append(error)
      }
    }
    await withDiscardingTaskGroup { tasks in
      tasks.addTask { for await invitation in node.invitations { invitation.accept(into: session) } }
      tasks.addTask { await StandingInvitations(session: session, report: report).extend(to: node.browse()) }
      for await message in session.messages {
        do { try await handlers.handle(message) } catch { report(error) }
      }
      tasks.cancelAll()
    }
    session.loop.locked { failures.finish() }
  }
}
