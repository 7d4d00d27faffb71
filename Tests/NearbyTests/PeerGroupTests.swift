import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

@Suite struct PeerGroupTests {
  private struct Move: Codable { var square: Int }
  private enum Other { struct Move: Codable { var piece: String } }

  private let network = MemoryNetwork()
  private let heard = Watched<[String]>([])

  private func group(_ name: String, trust: TrustPolicy = .any, identity: Identity? = nil) async throws
    -> PeerGroup
  {
    let group = try PeerGroup(
      service: ServiceType("game"), name: name, trust: trust, identity: identity, network: network)
    try group.receive(Move.self) { move, sender in
      heard.update { $0.append("\(sender) to \(name): \(move.square)") }
    }
    try group.receive(String.self) { text, sender in
      heard.update { $0.append("\(sender) to \(name): \(text)") }
    }
    try await group.start()
    return group
  }

  private func wait(for group: PeerGroup, toHave names: [String]) async throws {
    try await waitUntil("\(group.node.peer) to have \(names)") {
      group.session.connectedPeers.map(\.name).sorted() == names
    }
  }

  @Test func everyoneJoinsEveryoneAndValuesComeByTypeInOrder() async throws {
    let names = ["a", "b", "c", "d", "e"]
    var groups: [PeerGroup] = []
    for name in names { groups.append(try await group(name)) }
    for (group, name) in zip(groups, names) {
      try await wait(for: group, toHave: names.filter { $0 != name })
    }
    try await groups[0].send(Move(square: 1))
    try await groups[0].send("two", to: [groups[1].node.peer])
    try await groups[0].send(Move(square: 3), to: [groups[1].node.peer])
    try await waitUntil("the values") { heard.value.count == 6 }
    #expect(heard.value.filter { $0.contains("to b") } == ["a to b: 1", "a to b: two", "a to b: 3"])
    await groups[4].stop()
    try await wait(for: groups[0], toHave: ["b", "c", "d"])
    withExtendedLifetime(groups) {}
  }

  @Test func theTrustRuleKeepsOthersOutAndTheyAreToldSo() async throws {
    let friend = try Identity.generate()
    let alice = try await group("alice", trust: .pinned([friend.id]))
    let stranger = try await group("stranger")
    #expect(await stranger.failures.next()?.code == .untrusted)
    let bob = try await group("bob", identity: friend)
    try await wait(for: bob, toHave: ["alice", "stranger"])
    try await wait(for: alice, toHave: ["bob"])
    withExtendedLifetime(stranger) {}
  }

  @Test func aPeerThatRestartsOrIsDisconnectedIsJoinedAgain() async throws {
    let alice = try await group("alice")
    let identity = try Identity.generate()
    var bob = try await group("bob", identity: identity)
    try await wait(for: alice, toHave: ["bob"])
    await bob.node.suspend()
    bob = try await group("bob again", identity: identity)
    try await wait(for: alice, toHave: ["bob again"])
    alice.session.disconnect(bob.node.peer)
    try await wait(for: alice, toHave: ["bob again"])
    withExtendedLifetime(bob) {}
  }

  @Test func aValueThatNobodyCanTakeIsReportedAndTheNextArrives() async throws {
    let alice = try await group("alice")
    let bob = try await group("bob")
    #expect(throws: NearbyError.self) { try bob.receive(Other.Move.self) { _, _ in } }
    try await wait(for: alice, toHave: ["bob"])
    try await alice.send(1.5)
    try await alice.send(Other.Move(piece: "rook"))
    try await alice.session.send(Data())
    try await alice.send("still here")
    #expect(await bob.failures.next()?.message.contains("\"Double\"") == true)
    let undecoded = await bob.failures.next()
    #expect(undecoded?.cause is DecodingError)
    #expect(await bob.failures.next()?.code == .protocolViolation)
    try await waitUntil("the text") { heard.value == ["alice to bob: still here"] }
  }

  @Test func aGroupLeavesWhenAHandlerStopsItOrItIsReleased() async throws {
    let alice = try await group("alice")
    let bob = try await group("bob")
    var carol: PeerGroup? = try await group("carol")
    try bob.receive(Bool.self) { _, _ in await bob.stop() }
    try await wait(for: alice, toHave: ["bob", "carol"])
    try await alice.send(true, to: [bob.node.peer])
    let session = try #require(carol?.session)
    carol = nil
    try await wait(for: alice, toHave: [])
    for try await _ in session.snapshots { Issue.record("the session is still open") }
  }

  @Test func whatAHandlerThrowsIsReportedAndTheNextValueArrives() async throws {
    struct Mishap: Error {}
    let alice = try await group("alice")
    let bob = try await group("bob")
    try bob.receive(Bool.self) { _, _ in throw Mishap() }
    try await wait(for: alice, toHave: ["bob"])
    try await alice.send(true)
    try await alice.send("still here")
    #expect(await bob.failures.next()?.cause is Mishap)
    try await waitUntil("the text") { heard.value == ["alice to bob: still here"] }
  }

  @Test func invitingOneselfFailsAtOnce() async throws {
    let alice = try await group("alice")
    #expect(try await failure { try await alice.session.invite(alice.node.peer) }.code == .invalidArgument)
  }

  @Test func aGroupEndsWithItsSession() async throws {
    let alice = try await group("alice")
    alice.session.close()
    let failures = try await within(patience) { await alice.failures.reduce(0) { count, _ in count + 1 } }
    #expect(failures == 0)
  }

  @Test func aPeerThatWantsNoEncryptionIsRefused() async throws {
    let alice = try await group("alice")
    var configuration = Node.Configuration(
      service: try ServiceType("game"), name: "bob", identity: try .generate(), encryption: .none)
    configuration.network = network
    let session = try Node.start(configuration).makeSession()
    #expect(try await failure { try await session.invite(alice.node.peer) }.code == .encryptionMismatch)
    withExtendedLifetime(alice) {}
  }
}
