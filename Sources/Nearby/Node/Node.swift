import NearbyPlatform
import NearbyWire

/// This program's presence among nearby devices: it advertises, browses, takes invitations and makes sessions.
///
/// A node opens no socket and starts no thread until it is asked for something that needs one.
public final class Node: Sendable {
  let core: NodeCore
  private var loop: EventLoop { core.loop }
  private let parting = Locked<Task<Void, Never>?>(nil)

  private init(core: NodeCore) { self.core = core }

  deinit { _ = beginParting() }

  /// A new node for an object to own. It runs until `stop`, or until neither it nor any of its sessions is
  /// referred to.
  public static func start(_ configuration: Configuration) throws(NearbyError) -> Node {
    Node(core: try NodeCore(configuration))
  }

  /// Says goodbye, for good: the sessions close, what they had queued gets up to three seconds to leave,
  /// advertising stops and every sequence ends. Every caller waits for that, even a cancelled one.
  public func stop() async { await beginParting().value }

  /// Runs `body` with a new node, and stops the node when `body` ends, for whatever reason.
  public static func run<Result>(
    _ configuration: Configuration, isolation: isolated (any Actor)? = #isolation,
    _ body: (Node) async throws -> Result
  ) async throws -> Result {
    let node: Node = try start(configuration)
    let outcome: Swift.Result<Result, any Error>
    do {
      outcome = .success(try await body(node))
    } catch {
      outcome = .failure(error)
    }
    await node.stop()
    return try outcome.get()
  }

  /// This node as others see it.
  public var peer: Peer { Peer(id: core.id, name: core.name.withLock { $0 }) }

  /// For connections and advertisements from now on. The name must be valid.
  package func rename(to name: String) { core.name.withLock { $0 = name } }

  /// The port that the node listens on, if it does.
  public var port: UInt16? { loop.locked { core.ports.listening } }

  /// Takes connections on TCP and UDP `port`, and returns it. With 0, any free port will do, as will the one
  /// already in use. Throws `.portInUse`.
  @discardableResult
  public func listen(port: UInt16 = 0) throws -> UInt16 { try loop.locked { try core.listen(port: port) } }

  /// The ID and addresses that let another node invite this one without discovery. Listens if need be.
  public var ticket: Ticket {
    get throws { Ticket(id: core.id, endpoints: core.interfaces.endpoints(port: try listen())) }
  }

  /// Makes the node visible to browsers, listening first if need be. Call it again to change `info`.
  ///
  /// Keys are printable ASCII without `=` and do not begin with `_`. A key, `=` and its value may take 255
  /// bytes, and all pairs 1,000. Anyone on the network can read them. Throws `.discovery` if it cannot start.
  public func advertise(info: [String: String] = [:]) async throws {
    try await advertise([Beacon(on: nil)], info: info)
  }

  /// Hides the node from browsers. It still listens, and its sessions go on.
  public func stopAdvertising() async { await core.discovery.stopAdvertising() }

  /// Looks for other devices of this service type for as long as the result is being read.
  public func browse() -> Discoveries { Discoveries(core: core) }

  /// Invitations from peers that the trust policy allows. One that is withdrawn before it is read never appears.
  public var invitations: Incoming<Invitation> { core.invitations.incoming(on: loop) { $0 } }

  /// A new, empty session. Once it has members it lasts until it is closed or the node ends.
  public func makeSession(_ options: Session.Options = Session.Options()) -> Session {
    makeSession(options, encryption: core.configuration.encryption)
  }

  /// The same, with a wish about encryption that takes the place of the node's.
  public func makeSession(_ options: Session.Options = Session.Options(), encryption: Encryption) -> Session {
    Session(core: loop.locked { core.makeSession(options, encryption: encryption.onWire) }, node: self)
  }

  /// Disconnects a key from every session and refuses it for as long as the node runs.
  public func block(_ id: PeerID) { loop.locked { core.block(id) } }

  /// Undoes `block`.
  public func unblock(_ id: PeerID) { loop.locked { _ = core.blocked.remove(id) } }

  /// Leaves the network until `resume`: no listening, advertising, browsing or connections. Sessions that
  /// reconnect keep their members and messages.
  public func suspend() async {
    loop.locked { core.suspend() }
    try? await core.discovery.setSuspended(true)
  }

  /// Undoes `suspend`. Throws `.portInUse` if another program took the port meanwhile; call it again to retry.
  public func resume() async throws {
    try loop.locked { try core.resume() }
    try await core.discovery.setSuspended(false)
  }

  /// An element whenever interfaces or their addresses change or the machine wakes: a good time to retry.
  /// Each access makes a new stream.
  public var networkChanges: AsyncStream<Void> { loop.locked { core.observeNetwork() } }

  /// A task of its own, so that a cancelled caller still parts properly.
  func beginParting() -> Task<Void, Never> {
    parting.withLock { [core] parting in
      let task: Task<Void, Never> = parting ?? Task.detached { await core.shutDown() }
      parting = task
      return task
    }
  }
}
