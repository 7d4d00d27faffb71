import Nearby
import NearbyResources
import Testing

/// Alice's and Bob's ends of one session, on a network in memory.
struct SessionPair: Sendable {
  let nodes: [Node]
  let near: Session
  let far: Session
  let bob: Peer

  init() async throws {
    let network = MemoryNetwork()
    let nodes = try ["alice", "bob"].map { name in
      var configuration = Node.Configuration(
        service: try ServiceType("pair"), name: name, identity: try .generate())
      configuration.network = network
      return try Node.start(configuration)
    }
    let near = nodes[0].makeSession()
    far = nodes[1].makeSession()
    async let invited = near.invite(nodes[1].ticket)
    await nodes[1].invitations.next()?.accept(into: far)
    self.nodes = nodes
    self.near = near
    bob = try await invited
  }
}
