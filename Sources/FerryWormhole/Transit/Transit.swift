import FerryHome
import Nearby
import NearbyPlatform
import NearbyPlatformInternet

/// The search for one TCP connection between the two sides of a wormhole: directly if they can reach each
/// other, and otherwise through a relay.
///
/// Each side creates one, sends its `hints` to the other, and calls `connect` once. It listens on a port of
/// its own until it is released, and takes only a connection that proves the key.
struct Transit: Sendable {
  /// The sender chooses among the connections that succeed. Between two Ferries, that is the caller.
  enum Role: String {
    case sender, receiver

    var opposite: Role { self == .sender ? .receiver : .sender }
  }

  /// A connection whose handshake is over, and of which nothing more has been read.
  struct Stream: Sendable {
    let socket: Socket
    /// How the bytes travel, as in "directly" or "through the relay HOST:PORT".
    let route: String
  }

  let hints: TransitHints
  private let listener: Socket

  /// `outsideAddress` is the address of this device's NAT, which is worth a try if the NAT keeps ports.
  init(settings: Settings, outsideAddress: String?) throws {
    let device: String? = settings.interfaces.first
    listener = try Socket.listeningOnSharedPort(device: device)
    let own: [String] = NetworkInterface.usable(among: device.map { [$0] } ?? []).flatMap(\.addresses).map(
      \.host)
    let hosts: [String] = (outsideAddress.map { [$0] } ?? []).filter { !own.contains($0) } + own
    var hints = TransitHints()
    hints.direct = hosts.compactMap { [listener] in SocketAddress(numeric: $0, port: listener.localPort) }
      .filter(\.isElsewhere)
    hints.relays = [settings.transitServer]
    self.hints = hints
  }

  /// Returns the connection that both sides agree on. Throws `.unreachable` if there is none.
  func connect(to theirs: TransitHints, key: [UInt8], as role: Role) async throws -> Stream {
    let handshake = try TransitHandshake(key: key, role: role)
    let found = Watched<Stream?>(nil)
    let shake: @Sendable (Socket, String) async throws -> Void = { socket, route in
      guard try await handshake.run(on: socket) else { return }
      found.update { $0 = $0 ?? Stream(socket: socket, route: route) }
    }
    let attempts = TaskQueue()
    attempts.add { try? await acceptConnections { try? await shake($0, "directly") } }
    for address in theirs.direct {
      attempts.add { try? await shake(try await Socket.connected(to: address, from: listener), "directly") }
    }
    let relayFailure = Watched<(any Error)?>(nil)
    attempts.add {
      let began: ContinuousClock.Instant = .now
      if !theirs.direct.isEmpty { try? await Task.sleep(for: WormholeLimits.directHeadStart) }
      guard let failure = await tryRelays(beside: theirs, with: handshake, then: shake) else { return }
      try? await Task.sleep(until: began + WormholeLimits.directTime)
      relayFailure.set(failure)
    }
    return try await attempts.stopping {
      let stream: Stream? = try await within(WormholeLimits.transitTime) {
        try await interruptible({ try await found.first { $0 } }, by: { try await relayFailure.first { $0 } })
      }
      guard let stream else {
        throw NearbyError(.unreachable, "the other side came neither directly nor to the transit relay.")
      }
      return stream
    }
  }

  private func acceptConnections(_ serve: @escaping @Sendable (Socket) async -> Void) async throws {
    let handshakes = TaskQueue(width: WormholeLimits.handshakes, depth: WormholeLimits.handshakes)
    try await handshakes.stopping {
      while true {
        let (socket, _): (Socket, SocketAddress) = try await listener.nextConnection()
        handshakes.add { _ = try? await within(WormholeLimits.connectTime) { await serve(socket) } }
      }
    }
  }

  /// Waits at the relays of both sides. Returns the first relay's error if all of them fail.
  private func tryRelays(
    beside theirs: TransitHints, with handshake: TransitHandshake,
    then shake: @escaping @Sendable (Socket, String) async throws -> Void
  ) async -> (any Error)? {
    let relays: [Address] = hints.relays + theirs.relays.filter { !hints.relays.contains($0) }
    let failures = Locked<[Address: any Error]>([:])
    await withDiscardingTaskGroup { group in
      for address in relays {
        // The user may run a relay on this machine, but the other side may not name one there.
        let isOwn: Bool = hints.relays.contains(address)
        let relay = Server(role: "the transit relay", setting: "transit-server", address: address) {
          isOwn || $0.isElsewhere
        }
        group.addTask {
          do {
            let socket: Socket = try await relay.connect()
            guard try await handshake.meet(atRelay: socket) else { throw relay.unreachable("it hung up") }
            try await shake(socket, "through the relay \(address)")
          } catch {
            failures.withLock { $0[address] = error is SystemError ? relay.unreachable("\(error)") : error }
          }
        }
      }
    }
    return failures.withLock { $0.count == relays.count ? $0[relays[0]] : nil }
  }
}
