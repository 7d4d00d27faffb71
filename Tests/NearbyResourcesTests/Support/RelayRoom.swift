import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// A sender and several receivers that do not know each other, on real sockets.
struct RelayRoom: Sendable {
  /// A receiver, and both ends of its session with the sender.
  struct Guest: Sendable {
    let peer: Peer
    let near: Session
    let far: Session
    let sending = Transfer()
    let receiving = Transfer()

    /// The bytes that other receivers gave it.
    var relayed: Int64 {
      receiving.carriers.entries.filter { $0.carrier.device.name != "alice" && !$0.carrier.isOnward }.reduce(
        0
      ) { $0 + $1.bytes }
    }

    func nextOffer() async throws -> ResourceOffer { try #require(await far.offers.first { _ in true }) }

    /// Accepts by hand, and returns the conversation with the sender.
    func impersonate() async throws -> TransferChannel {
      let channel = try await nextOffer().incoming.channel
      try await channel.send(.relay(.ready(passesOn: true)))
      try await channel.send(.progress(0))
      try await waitUntil("the sender to hear") { sending.progress.hasStarted }
      return channel
    }
  }

  let guests: [Guest]
  private let options: SendOptions

  /// The sender's `rate` keeps the first receiver from finishing before the others have begun.
  static func run(_ count: Int, rate: Int64 = 4_000_000, _ body: (RelayRoom) async throws -> Void)
    async throws
  {
    try requireLab()
    var options = SendOptions(limit: RateLimit(bytesPerSecond: rate))
    // Its clock stands still, so that nobody is judged slow. `RelayPlanTests` covers that, under virtual time.
    options.relay = RelayGroup { .zero }
    try await Node.run(configuration("alice")) { alice in
      try await gather(count, around: alice, []) { try await body(RelayRoom(guests: $0, options: options)) }
    }
  }

  func send(_ rig: Rig, to guest: Guest) async throws {
    guard rig.isShared else {
      _ = try await guest.near.send(rig.resource(), to: guest.peer, options: options, transfer: guest.sending)
      return
    }
    try await guest.near.send(items: rig.items(), to: guest.peer, options: options, transfer: guest.sending) {
      _ in
    }
  }

  private static func gather(
    _ count: Int, around alice: Node, _ guests: [Guest], _ body: ([Guest]) async throws -> Void
  ) async throws {
    guard guests.count < count else { return try await body(guests) }
    try await Node.run(configuration("guest\(guests.count)")) { node in
      let near = alice.makeSession()
      let far = node.makeSession()
      let address = Address(host: "127.0.0.1", port: try node.listen())
      async let invited = near.invite(addresses: [address], expecting: node.peer.id, timeout: patience)
      try #require(await node.invitations.next()).accept(into: far)
      let guest = Guest(peer: try await invited, near: near, far: far)
      try await gather(count, around: alice, guests + [guest], body)
    }
  }

  private static func configuration(_ name: String) throws -> Node.Configuration {
    Node.Configuration(
      service: try ServiceType("resources"), name: name, identity: try .generate(), interfaces: ["lo"])
  }

}

extension TransferChannel {
  /// Reads until `select` finds something in a relay message.
  func nextRelayed<Value>(_ select: (RelayMessage) -> Value?) async throws -> Value {
    while true {
      if case .relay(let message) = try await receive().message, let value = select(message) { return value }
    }
  }
}
