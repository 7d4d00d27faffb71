import FerryTestSupport
import Nearby
import NearbyWire
import Testing

@Suite struct CapabilityTests {
  @Test func bothEndsKnowWhatTheOtherAnnounced() async throws {
    try await withPair { pair in
      #expect(pair.near.supports(.manyItems, pair.bob.peer) && pair.far.supports(.manyItems, pair.alice.peer))
    }
  }

  @Test func aPeerThatAnnouncesNothingSupportsNothing() async throws {
    let configuration = try configurations("bob")[0]
    try await withNodes([configuration]) { nodes in
      let peer = try await RawPeer(to: nodes[0], service: configuration.service)
      try await peer.invite()
      let (invitation, session) = (try await nodes[0].nextInvitation(), nodes[0].makeSession())
      #expect(invitation.accept(into: session))
      #expect(!session.supports(.manyItems, invitation.peer))
      withExtendedLifetime(peer) {}
    }
  }
}
