import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

/// Places joined by socket pairs, with a discovery of their own.
private final class Pipes: Sendable {
  typealias Adopt = @Sendable (Descriptor, String) -> Void

  let listeners = Watched<[String: Adopt]>([:])
  let services = Watched<[String: ResolvedService]>([:])
  let dialled = Locked<[String]>([])

  /// Each node is on a memory network of its own, so only the medium can join two.
  func configurations(_ names: String...) throws -> [Node.Configuration] {
    try names.map { name in
      var configuration = Node.Configuration(
        service: try ServiceType("pipes"), name: name, identity: try .generate())
      configuration.network = MemoryNetwork()
      configuration.media = [PipeMedium(pipes: self, place: name)]
      return configuration
    }
  }

  func waitUntil(_ place: String, listens: Bool) async throws {
    try await listeners.wait { ($0[place] != nil) == listens }
  }
}

private struct PipeMedium: Medium {
  let name = "pipe"
  let pipes: Pipes
  let place: String

  func connect(to other: String) async throws -> Descriptor {
    pipes.dialled.withLock { $0.append(other) }
    guard let adopt = pipes.listeners.value[other] else { throw SystemError.connectionRefused }
    let (near, far) = try Socket.pair()
    adopt(far.descriptor, place)
    return near.descriptor
  }

  func listen(adopt: @escaping Pipes.Adopt) async throws {
    guard place != "broken" else { throw TestFailure("no pipes here") }
    pipes.listeners.update { $0[place] = adopt }
    defer { pipes.listeners.update { $0[place] = nil } }
    try await untilCancelled()
  }

  func makeDiscovery() -> (any Discovery)? { PipeDiscovery(pipes: pipes, place: place) }
}

/// Reports what is advertised when browsing starts.
private final class PipeDiscovery: Discovery {
  let pipes: Pipes
  let place: String

  init(pipes: Pipes, place: String) {
    self.pipes = pipes
    self.place = place
  }

  func advertise(_ records: [ServiceRecord]) {
    let address = Address(medium: "pipe", place: place)
    pipes.services.update { $0[place] = records.last.map { ResolvedService($0, at: address.host, port: 0) } }
  }

  func startBrowsing(type: String, report: @escaping @Sendable (BrowseEvent) -> Void) {
    for service in pipes.services.value.values { report(.resolved(service)) }
  }

  func stopBrowsing() {}
}

@Suite struct MediumTests {
  private let pipes = Pipes()

  @Test func aPeerIsFoundInvitedAndTalkedToOverAMedium() async throws {
    try await withNodes(pipes.configurations("alice", "bob")) { nodes in
      try await nodes[1].advertise()
      try await pipes.waitUntil("bob", listens: true)
      var discoveries = nodes[0].browse().makeAsyncIterator()
      guard case .found(let bob) = try await discoveries.next() else { throw TestFailure("nobody was found") }
      #expect(bob.addresses == [try Address("pipe=bob")])

      let near = nodes[0].makeSession()
      let far = nodes[1].makeSession()
      async let invited = near.invite(bob)
      let invitation = try await nodes[1].nextInvitation()
      #expect(invitation.address.description == "pipe=alice")
      #expect(invitation.accept(into: far))
      #expect(try await invited.id == nodes[1].peer.id)

      try await near.send("reliable")
      #expect(try await far.nextText() == "reliable")
      try await far.send(Data("unreliable".utf8), delivery: .unreliable)
      #expect(try await near.nextText() == "unreliable")
    }
  }

  @Test func theWrongKeyAtAPlaceIsRefused() async throws {
    try await withNodes(pipes.configurations("alice", "mallory")) { nodes in
      try nodes[1].listen()
      try await pipes.waitUntil("mallory", listens: true)
      let error = try await failure {
        try await nodes[0].makeSession().invite(
          addresses: [Address("pipe=mallory")], expecting: Identity.generate().id)
      }
      #expect(error.code == .untrusted)
    }
  }

  @Test(arguments: [("pipe=nobody", "refused"), ("owl=bob", "no such way to connect")])
  func aFailedDialNamesItsCause(address: String, cause: String) async throws {
    try await withNodes(pipes.configurations("alice")) { nodes in
      let error = try await failure {
        try await nodes[0].makeSession().invite(addresses: [Address(address)], expecting: nil)
      }
      #expect(error.code == .unreachable)
      #expect(error.message.contains(address) && error.message.contains(cause))
    }
  }

  @Test func aMediumIsDialledWhenTheNetworkFails() async throws {
    try await withNodes(pipes.configurations("alice", "bob")) { nodes in
      try nodes[1].listen()
      try await pipes.waitUntil("bob", listens: true)
      let near = nodes[0].makeSession()
      let far = nodes[1].makeSession()
      async let invited = near.invite(
        addresses: [Address("pipe=bob"), Address("127.0.0.1:9")], expecting: nil)
      #expect(try await nodes[1].nextInvitation().accept(into: far))
      #expect(try await invited == nodes[1].peer)
      #expect(pipes.dialled.withLock { $0 } == ["bob"])
    }
  }

  @Test func aSessionComesBackOverItsMediumAfterASuspension() async throws {
    try await withNodes(pipes.configurations("alice", "bob")) { nodes in
      try nodes[1].listen()
      try await pipes.waitUntil("bob", listens: true)
      let near = nodes[0].makeSession()
      let far = nodes[1].makeSession()
      try await near.add(nodes[1], into: far, at: Address("pipe=bob"))
      await nodes[1].suspend()
      try await pipes.waitUntil("bob", listens: false)
      try await near.send("kept")
      try await nodes[1].resume()
      #expect(try await far.nextText() == "kept")
    }
    #expect(pipes.listeners.value.isEmpty)
  }

  @Test func aMediumThatCannotListenIsReported() async throws {
    var configuration = try pipes.configurations("broken")[0]
    let failures = Watched<[String]>([])
    configuration.onMediumFailure = { medium, _ in failures.update { $0.append(medium.name) } }
    try await withNodes([configuration]) { nodes in
      try nodes[0].listen()
      try await failures.wait { $0 == ["pipe"] }
    }
  }
}
