import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@Suite struct CapabilityTests {
  @Test func bothEndsKnowWhatTheOtherAnnounced() async throws {
    try await withPair { pair in
      #expect(pair.near.supports(.steering, pair.bob.peer) && pair.far.supports(.steering, pair.alice.peer))
    }
  }

  @Test func aPeerThatAnnouncesOnlyWhatIsRequiredSupportsNoMore() async throws {
    let configuration = try configurations("bob")[0]
    try await withNodes([configuration]) { nodes in
      let peer = try await RawPeer(to: nodes[0], service: configuration.service)
      try await peer.invite()
      let invitation = try await nodes[0].nextInvitation()
      let session = nodes[0].makeSession()
      #expect(invitation.accept(into: session))
      #expect(!session.supports(.steering, invitation.peer))
      withExtendedLifetime(peer) {}
    }
  }

  @Test(arguments: Capability.required) func aCallerThatIsTooOldIsSentAwayAndNamed(lacking: Capability)
    async throws
  {
    var configuration = try configurations("bob")[0]
    let named = Locked<[String]>([])
    configuration.onOutdatedPeer = { peer in named.withLock { $0.append(peer.name) } }
    try await withNodes([configuration]) { [service = configuration.service] nodes in
      let peer = try await RawPeer(to: nodes[0], service: service)
      peer.capabilities.remove(lacking)
      try await peer.invite()
      #expect(try await peer.goodbye()?.reason == .left)
      try await waitUntil("the application to hear") { named.withLock { $0 } == ["raw"] }
    }
  }

  @Test func invitingAPeerThatIsTooOldSaysToUpgradeIt() async throws {
    let configuration = try configurations("alice")[0]
    try await withNodes([configuration]) { nodes in
      let listener = try RawListener()
      let address = listener.address
      async let error = failure {
        try await nodes[0].makeSession().invite(addresses: [address], expecting: nil)
      }
      let peer = try await RawPeer(answeringAt: listener, service: configuration.service)
      peer.capabilities = []
      try await peer.send(peer.hello.encoded)
      #expect(
        try await error == NearbyError(.outdated, "raw runs a version that is too old. It must be upgraded."))
      #expect(try await peer.goodbye()?.reason == .left)
    }
  }
}
