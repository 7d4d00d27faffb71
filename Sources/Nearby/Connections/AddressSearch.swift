import NearbyPlatform
import NearbyWire

/// Dials all of a peer's addresses and finds a connection that proves a trusted key.
///
/// `SessionCore.request` makes a search for each try. No frame is sent to a device with the wrong key.
/// Mutable state is touched only under the loop's lock.
final class AddressSearch: ConnectionOwner {
  private let core: NodeCore
  private let dial: Dial
  private let expected: PeerID?
  private let progress: WaitList
  private var connections: [Connection] = []
  private var failures: [String] = []
  /// The error for the latest device that had a wrong or untrusted key. It is reported in preference to
  /// `failures`.
  private var trustError: NearbyError?

  /// Creates a search that wakes `progress` at each step. Other code may wake `progress` too, to make
  /// `connect` run its `check` again.
  init(core: NodeCore, expecting expected: PeerID?, through interface: String?, progress: WaitList) {
    self.core = core
    self.expected = expected
    self.progress = progress
    dial = Dial(
      loop: core.loop, interfaces: interface.map { InterfacePolicy(names: [$0]) } ?? core.interfaces,
      media: core.configuration.media)
  }

  /// Passes the first trusted connection to `adopt`, under the loop's lock, and returns the result.
  ///
  /// Throws `.unreachable` or `.untrusted` if every address fails or `deadline` passes. `check` runs at each
  /// step, and stops the search by throwing.
  func connect<Adopter>(
    to addresses: [Address], until deadline: Deadline, check: () throws -> Void,
    adopt: (Connection, PeerID) throws -> Adopter
  ) async throws -> Adopter {
    defer { core.loop.locked(cancel) }
    try core.loop.locked {
      try check()
      dial.onConnected = { [self] in startHandshake($0) }
      dial.onExhausted = progress.wakeAll
      dial.start(addresses)
      // Checking the identity may wait for the thread that sets up TLS, so the dial starts first.
      try core.checkIdentity()
    }
    while true {
      let candidate: (Connection, PeerID, [Certificate])? = try await core.loop.wait(
        on: progress, until: deadline
      ) {
        try check()
        if let ready = connections.first(where: \.isOpen), let id = ready.peerID {
          return (ready, id, ready.certificates)
        }
        if dial.isExhausted, connections.isEmpty { throw failure(addresses) }
        return nil
      }
      guard let (connection, id, chain) = candidate else { throw core.loop.locked { failure(addresses) } }
      let isTrusted: Bool = await core.configuration.trust.allows(id, chain: chain)
      let adopter: Adopter? = try core.loop.locked {
        try check()
        guard connection.isOpen else { return nil }
        guard isTrusted, !core.blocked.contains(id) else {
          refuse(connection, "the device at \(connection.label) (\(id.short)) is not trusted.")
          return nil
        }
        connections.removeAll { $0 === connection }
        return try adopt(connection, id)
      }
      if let adopter { return adopter }
    }
  }

  func connectionIsSecure(_ connection: Connection) {
    if let expected, let id = connection.peerID, id != expected {
      refuse(
        connection,
        "the device at \(connection.label) has the ID \(id), not the expected \(expected). Nothing was sent.")
    }
    progress.wakeAll()
  }

  func handle(_ frame: SessionFrame) throws(WireError) { throw frame.outOfPlace }

  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?) {
    // The message loses its full stop, because `failure` joins it into a longer sentence.
    failures.append(String(error.message.dropLast()))
    remove(connection)
  }

  private func startHandshake(_ stream: ConnectedStream) {
    if connections.count >= NearbyLimits.simultaneousDials { connections.removeFirst().close() }
    do {
      let connection = try Connection(adopting: stream, isDialer: true, core: core)
      connection.owner = self
      connections.append(connection)
    } catch {
      failures.append(error.description)
      progress.wakeAll()
    }
  }

  private func refuse(_ connection: Connection, _ message: String) {
    trustError = NearbyError(.untrusted, message)
    remove(connection)
  }

  private func remove(_ connection: Connection) {
    connection.close()
    connections.removeAll { $0 === connection }
    dial.advance()
    progress.wakeAll()
  }

  private func cancel() {
    dial.cancel()
    for connection in connections { connection.close() }
    connections = []
  }

  private func failure(_ addresses: [Address]) -> NearbyError {
    if let trustError { return trustError }
    guard let first = addresses.first else {
      return NearbyError(.unreachable, "no address is known for the peer.")
    }
    let causes: [String] = failures + dial.failures
    let summary: String = causes.isEmpty ? "\(first): no answer" : causes.prefix(3).joined(separator: "; ")
    // A medium's error names its own remedy, and a firewall has nothing to do with it.
    if !causes.isEmpty, addresses.allSatisfy({ $0.mediumPlace != nil }) {
      return NearbyError(.unreachable, summary)
    }
    return NearbyError(
      .unreachable,
      "cannot reach the peer (\(summary)). Check that it is running and that no firewall is in the way.")
  }
}
