import FerryTestSupport
import Foundation
import Nearby
import NearbyWire
import Testing

@Suite struct SessionEncryptionTests {
  private static let wishes: [Encryption] = [.required, .optional, .none]

  /// Sends a word from each side, and counts those that can be read on the wire.
  private func legible(_ near: Session, _ far: Session, on tap: Forwarder, word: String) async throws -> Int {
    try await near.send("\(word) there")
    try await far.send("\(word) back")
    #expect(try await [far.nextText(), near.nextText()] == ["\(word) there", "\(word) back"])
    return ["\(word) there", "\(word) back"].count(where: tap.hasSeen)
  }

  @Test(arguments: wishes, wishes)
  func theSessionsDecideWhateverTheirNodesWish(first: Encryption, second: Encryption) async throws {
    for nodesWish in Self.wishes {
      var both = try configurations("alice", "bob")
      both[0].encryption = nodesWish
      both[1].encryption = nodesWish
      try await withNodes(both) { nodes in
        let near = nodes[0].makeSession(encryption: first)
        let far = nodes[1].makeSession(encryption: second)
        let tap = try Forwarder(to: try nodes[1].listen())
        let host = Task { for await invitation in nodes[1].invitations { invitation.accept(into: far) } }
        defer { _ = (tap.stop(), host.cancel()) }
        guard Set([first, second]) != [.required, .none] else {
          let error = try await failure { try await near.invite(addresses: [tap.address], expecting: nil) }
          #expect(error.code == .encryptionMismatch && far.connectedPeers.isEmpty)
          return
        }
        try await near.invite(addresses: [tap.address], expecting: nil)
        let isPlain = [first, second].contains(.none)
        #expect(try await legible(near, far, on: tap, word: "early") == (isPlain ? 2 : 0))
        await nodes[0].suspend()
        try await nodes[0].resume()
        // A redial may find a way round the tap, while the far side still writes to the old connection.
        #expect(try await legible(near, far, on: tap, word: "resumed") == 0 || isPlain)
      }
    }
  }

  @Test func aPlainSessionDoesNotWeakenItsNeighbour() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let plain = nodes[1].makeSession(encryption: .none)
      let secret = nodes[1].makeSession()
      async let refusal = failure {
        try await nodes[0].makeSession(encryption: .none).invite(nodes[1].ticket)
      }
      #expect(try await !nodes[1].nextInvitation().accept(into: secret))
      #expect(try await refusal.code == .encryptionMismatch)
      try await nodes[0].makeSession(encryption: .none).add(nodes[1], into: plain)
    }
  }

  @Test func theServiceRefusesPlainTraffic() async throws {
    let home = try Scratch()
    let (process, port) = try await startReceiver(in: home)
    var configuration = try configurations("alice")[0]
    configuration.service = try ServiceType("ferry")
    try await withNodes([configuration]) { nodes in
      let session = nodes[0].makeSession(encryption: .none)
      let address = Address(host: "127.0.0.1", port: port)
      let error = try await failure { try await session.invite(addresses: [address], expecting: nil) }
      #expect(error.code == .encryptionMismatch)
    }
    try await process.kill()
  }
}
