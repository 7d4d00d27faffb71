import NearbyPlatform
import NearbyWire

/// One program's presence on the network: it advertises, browses, receives invitations and makes sessions.
///
/// An application gets a node from `start` or `run`, and may call it from any task or thread. A node opens no
/// socket and starts no thread until a call needs one.
public final class Node: Sendable {
  let core: NodeCore
  private var loop: EventLoop { core.loop }
  private let stopping = Locked<Task<Void, Never>?>(nil)

  private init(core: NodeCore) { self.core = core }

  deinit { _ = beginClosing() }

  /// Returns a new node, which runs until `stop`, or until the node and all its sessions are released.
  ///
  /// Throws `.invalidArgument` unless the name has 1 to 63 bytes, and `.limitExceeded` if the process is out
  /// of file descriptors.
  public static func start(_ configuration: Configuration) throws(NearbyError) -> Node {
    Node(core: try NodeCore(configuration))
  }

  /// Stops the node permanently. Its sessions close, their queued data gets up to three seconds to be sent,
  /// advertising stops and every sequence ends. The call waits for all of that, even if its task is
  /// cancelled.
  public func stop() async { await beginClosing().value }

  /// Runs `body` with a new node, and stops the node when `body` returns, throws or is cancelled. Throws what
  /// `start` or `body` throws.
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

  /// This node's own ID and name.
  public var peer: Peer { Peer(id: core.id, name: core.name.withLock { $0 }) }

  /// Changes the name in later connections and advertisements. `name` must have 1 to 63 bytes.
  package func rename(to name: String) { core.name.withLock { $0 = name } }

  /// The port that the node listens on, or nil if it has not started to listen.
  public var port: UInt16? { loop.locked { core.ports.listening } }

  /// Starts to listen on TCP and UDP `port`, and returns the port. With 0, the node keeps its current port or
  /// picks a free one.
  ///
  /// Throws `.portInUse` if the port cannot be had, `.invalidArgument` if a configured interface is missing,
  /// `.interrupted` if the node is suspended, and `.closed` if it has stopped.
  @discardableResult
  public func listen(port: UInt16 = 0) throws -> UInt16 { try loop.locked { try core.listen(port: port) } }

  /// The ID and addresses with which another node can invite this one without discovery. Reading the ticket
  /// starts listening if necessary, and throws what `listen` throws.
  public var ticket: Ticket {
    get throws { Ticket(id: core.id, endpoints: core.interfaces.endpoints(port: try listen())) }
  }

  /// Makes the node visible to nodes that browse, and starts listening if necessary. Call it again to change
  /// `info`, which anyone on the network can read.
  ///
  /// Keys are printable ASCII without `=` and do not begin with `_`. A key, `=` and its value may take 255
  /// bytes, and all pairs 1,000. Throws `.invalidArgument` if `info` breaks these rules, `.discovery` if
  /// advertising cannot start, and what `listen` throws. Cancelling the task does not stop advertising.
  public func advertise(info: [String: String] = [:]) async throws {
    try await advertise([Beacon(on: nil)], info: info)
  }

  /// Withdraws the node's advertisement. The node still listens, and its sessions continue.
  public func stopAdvertising() async { await core.discovery.stopAdvertising() }

  /// Returns the changes among nearby devices of this service type. The node browses while the sequence is
  /// being read.
  public func browse() -> Discoveries { Discoveries(core: core) }

  /// The invitations from peers that the trust policy allows. An invitation that is withdrawn before it is
  /// read never appears.
  public var invitations: Incoming<Invitation> { core.invitations.incoming(on: loop) { $0 } }

  /// Returns a new, empty session. A session that has members lasts until it is closed or the node stops.
  public func makeSession(_ options: Session.Options = Session.Options()) -> Session {
    makeSession(options, encryption: core.configuration.encryption)
  }

  /// Returns a new, empty session that uses `encryption` in place of the node's setting.
  public func makeSession(_ options: Session.Options = Session.Options(), encryption: Encryption) -> Session {
    Session(core: loop.locked { core.makeSession(options, encryption: encryption.onWire) }, node: self)
  }

  /// Disconnects a key from every session and refuses it for as long as the node runs.
  public func block(_ id: PeerID) { loop.locked { core.block(id) } }

  /// Allows a blocked key to connect again.
  public func unblock(_ id: PeerID) { loop.locked { _ = core.blocked.remove(id) } }

  /// Leaves the network until `resume`: the node stops listening, advertising and browsing, and closes its
  /// connections. Sessions that reconnect keep their members and messages.
  public func suspend() async {
    loop.locked { core.suspend() }
    try? await core.discovery.setSuspended(true)
  }

  /// Returns to the network after `suspend`.
  ///
  /// Throws `.portInUse` if another program has taken the port, or `.discovery` if discovery cannot restart.
  /// The call can then be repeated. Throws `.closed` if the node has stopped.
  public func resume() async throws {
    try loop.locked { try core.resume() }
    try await core.discovery.setSuspended(false)
  }

  /// A stream that yields whenever interfaces or addresses change or the machine wakes, which is a good time
  /// to retry. Each access makes a new stream, which ends when the node stops or the reading task is
  /// cancelled.
  public var networkChanges: AsyncStream<Void> { loop.locked { core.observeNetwork() } }

  /// Starts to stop the node, once, and returns the task that does so. The task is detached, so that
  /// connections close gracefully even if the caller is cancelled.
  func beginClosing() -> Task<Void, Never> {
    stopping.withLock { [core] stopping in
      let task: Task<Void, Never> = stopping ?? Task.detached { await core.stop() }
      stopping = task
      return task
    }
  }
}
