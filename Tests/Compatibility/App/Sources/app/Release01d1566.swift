// Uses what release 01d1566 added to the public API. It compiled against that release, so it is never edited to fit a change.

import Foundation
import Nearby
import NearbyResources

func useRelease01d1566() async throws {
  try useSampleValues()
  try await useMemoryNetwork()
  try await usePeerGroups()
}

private func useSampleValues() throws {
  let identity: Identity = try .generate()
  let restored = try Identity(pem: identity.pem)
  precondition(restored.id == identity.id)
  let peer = Peer(id: identity.id, name: "ada")
  let decoded: Peer = try JSONDecoder().decode(Peer.self, from: JSONEncoder().encode(peer))
  precondition(decoded == peer)

  let snapshot = PeerSnapshot(nearby: [DiscoveredPeer(peer: peer)], connecting: [], connected: [peer])
  precondition(
    snapshot.nearby[0].id == peer.id && snapshot.connecting.isEmpty && snapshot.connected == [peer])
  precondition(PeerEvent(peer: peer, state: .connected).peer == peer)
  precondition(PeerCertificates(id: peer.id, chain: []).id == peer.id)
  precondition(Message(sender: peer, data: Data()).delivery == .reliable)
  let error = NearbyError(.closed, "closed", cause: CancellationError())
  precondition(error.cause is CancellationError && error.errorDescription == "closed")

  let path = try LocalPath(URL(fileURLWithPath: "/a b"))
  precondition(path.string == "/a b" && path.url.lastPathComponent == "a b")
  precondition(Transfer.Progress(bytes: 1, total: 2, hasStarted: true).total == 2)
  precondition(ResourceEntries.Entry(path: "a", size: 1, kind: .file).size == 1)
  precondition(!Receipt(bytes: 1, skipped: [Omission(path: "a", reason: "unreadable")]).isComplete)
  precondition(Arrival(paths: ["b"], bytes: 1, renamed: [Rename(path: "a", newName: "b")]).paths == ["b"])

  var sending = SendOptions(answerTimeout: .seconds(5))
  sending.relay = RelayGroup()
  precondition(sending.answerTimeout == .seconds(5))
  var receiving = ReceiveOptions()
  receiving.relays = true
}

private func useMemoryNetwork() async throws {
  let network = MemoryNetwork()
  let nodes: [Node] = try ["ada", "bob"].map { name in
    var configuration = try Node.Configuration(
      service: ServiceType("compat"), name: name, identity: .generate())
    configuration.network = network
    return try Node.start(configuration)
  }
  let here: Session = nodes[0].makeSession(encryption: .required)
  let there: Session = nodes[1].makeSession()
  try await nodes[1].advertise()
  Task { await nodes[1].invitations.next()?.accept(into: there) }
  let bob: Peer = try await here.invite(nodes[1].peer)
  for try await snapshot in here.snapshots where snapshot.connected == [bob] { break }
  for node in nodes { await node.stop() }
}

private func usePeerGroups() async throws {
  let network = MemoryNetwork()
  let groups: [PeerGroup] = try ["ada", "bob"].map { name in
    try PeerGroup(service: ServiceType("compat"), name: name, trust: .any, network: network)
  }
  let numbers = AsyncStream.makeStream(of: Int.self)
  try groups[1].receive(Int.self) { number, _ in numbers.continuation.yield(number) }
  for group in groups { try await group.start() }
  for try await snapshot in groups[0].snapshots where !snapshot.connected.isEmpty { break }
  precondition(groups[0].session.connectedPeers == [groups[1].node.peer])
  try await groups[0].send(7)
  let heard: Int? = await numbers.stream.first { _ in true }
  precondition(heard == 7)
  let _: Incoming<NearbyError> = groups[0].failures
  for group in groups { await group.stop() }
}
