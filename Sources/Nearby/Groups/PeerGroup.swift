import FoundationEssentials
import NearbyPlatform

/// A session that automatically joins every trusted nearby device of one service, and exchanges `Codable`
/// values with them.
///
/// Make the group, register the types that it receives, and start it. It runs until `stop`, or until it is
/// released. Traffic is always encrypted.
public final class PeerGroup: Sendable {
  /// The group's node, for blocking a key or suspending. Do not read its `invitations`, which the group
  /// answers.
  public let node: Node
  /// The group's session, for streams, resources and pairing codes. Do not read its `messages`, which the
  /// group passes to the handlers.
  public let session: Session

  private let handlers = ValueHandlers()
  private let unreadFailures = IncomingQueue<NearbyError>()
  private let work = Locked<Task<Void, Never>?>(nil)

  /// Creates a group, which neither advertises nor joins anyone until `start` is called.
  ///
  /// - Parameters:
  ///   - service: The application's protocol.
  ///   - name: This device's display name.
  ///   - trust: Who may join. With `.any`, that is anyone on the network who knows the name of the service.
  ///   - identity: This device's key; by default a new one.
  ///   - interfaces: The network interfaces to use; by default all. See `Node.Configuration.interfaces`.
  ///   - network: A network in memory to use instead of the real one, for tests.
  /// - Throws: `.invalidArgument` unless `name` has 1 to 63 bytes, and `.identity` if no key can be made.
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
    // Every member invites every other, so introductions are not needed.
    session = node.makeSession(
      Session.Options(introducesMembers: false, reconnectionTimeout: NearbyLimits.groupReconnectionTime))
  }

  deinit {
    work.withLock { $0 }?.cancel()
    _ = node.beginClosing()
  }

  /// Registers `handler` for each received value of `type` and its sender. Call this before `start`, so that
  /// no value is missed.
  ///
  /// Handlers run one at a time, in the order that the values arrived, and a slow handler slows the senders.
  /// A type is identified by its name without the module, such as `Move`. Throws `.invalidArgument` if a type
  /// of that name has a handler already.
  public func receive<Value: Decodable & Sendable>(
    _ type: Value.Type, _ handler: @escaping @Sendable (Value, Peer) async throws -> Void
  ) throws(NearbyError) {
    try handlers.add(type, handler)
  }

  /// Starts to advertise, and to join every trusted peer that is nearby or appears later.
  ///
  /// Throws `.discovery` if advertising cannot start, and may then be called again. Cancelling the calling
  /// task does not stop the group.
  public func start() async throws {
    try await node.advertise()
    work.withLock { [node, session, handlers, unreadFailures] work in
      guard work == nil else { return }
      work = Task { await Self.run(node, session, handlers, failures: unreadFailures) }
    }
  }

  /// Leaves the group permanently, as `Node.stop` does. A handler may call this method.
  public func stop() async {
    work.withLock { $0 }?.cancel()
    handlers.removeAll()
    await node.stop()
    session.loop.locked { unreadFailures.finish() }
  }

  /// Sends `value` to `peers`, or to all current members. Peers that join later do not receive it.
  ///
  /// Throws `.invalidArgument` if the value cannot be encoded as JSON. Waiting, cancellation and other errors
  /// are as for `Session.send(_:to:delivery:)`.
  public func send(_ value: some Encodable, to peers: [Peer]? = nil, delivery: Delivery = .reliable)
    async throws
  {
    try await session.send(ValueHandlers.pack(value), to: peers, delivery: delivery)
  }

  /// The nearby and connected peers, now and after each change. See `Session.snapshots`.
  public var snapshots: AsyncThrowingStream<PeerSnapshot, any Error> { session.snapshots }

  /// The errors of the group's background work: a peer that cannot be joined, a value that has no handler or
  /// does not decode, or an error from a handler. The group keeps running. Only the latest 256 unread errors
  /// are kept.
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
      tasks.addTask { await GroupInviter(session: session, report: report).extend(to: node.browse()) }
      for await message in session.messages {
        do {
          try await handlers.handle(message)
        } catch {
          report(error)
        }
      }
      tasks.cancelAll()
    }
    session.loop.locked { failures.finish() }
  }
}
