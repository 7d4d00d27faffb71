import FerryTestSupport
import Foundation
import Nearby
import Testing

/// The values that an application is handed, as Foundation and `print` see them.
@Suite struct ValueTests {
  @Test func aPeerIsTheSameUnderANewNameButAListOfPeersIsNot() throws {
    let old = Peer(id: try Identity.generate().id, name: "bob")
    let new = Peer(id: old.id, name: "robert")
    #expect(Set([old, new]).count == 1)
    #expect(old != Peer(id: try Identity.generate().id, name: "bob"))
    #expect(DiscoveredPeer(peer: old) != DiscoveredPeer(peer: new))
    #expect(PeerSnapshot(connected: [old]) != PeerSnapshot(connected: [new]))
  }

  @Test func everyNameSurvivesAURL() throws {
    var generator = SeededGenerator(seed: 16)
    let awkward = ["a\tb", "50%25 #?;", "e\u{301}", "\u{e9}", "~", "..", "a b+c", "x:y\n"].map {
      Array($0.utf8)
    }
    let random = (0..<300).map { _ in generator.bytes(12).filter { $0 != 0 } }
    for name in awkward + random {
      let path = LocalPath(bytes: Array("/in/".utf8) + name)
      #expect(try LocalPath(path.url) == path)
      #expect(path.string.map { Array($0.utf8) } ?? path.bytes == path.bytes)
      if let text = path.string {
        #expect(Array(path.url.path(percentEncoded: false).utf8) == Array(text.utf8))
      }
    }
    #expect(LocalPath(bytes: [0xFF]).string == nil && LocalPath("a\tb").string == "a\tb")
  }

  @Test func onlyAFileOfThisMachineIsAPath() throws {
    let here = FileManager.default.currentDirectoryPath
    #expect(try LocalPath(URL(filePath: "/a b/c%d")) == "/a b/c%d")
    #expect(try LocalPath(URL(filePath: "b", relativeTo: URL(filePath: "/a/"))) == "/a/b")
    #expect(LocalPath("a\tb").url.path(percentEncoded: false) == "\(here)/a\tb")
    for text in ["https://a.example/b", "file://nas/b", "file:///a%2Fb", "file:///a%00", "file:"] {
      #expect(throws: NearbyError.self) { try LocalPath(URL(string: text)!) }
    }
  }

  @Test func anErrorHasItsMessageAndItsCause() async throws {
    let message = Message(sender: Peer(id: try Identity.generate().id, name: "bob"), data: Data("[1]".utf8))
    let error = try await failure { try message.decode(String.self) }
    #expect((error as any Error).localizedDescription == "a message from bob is not a String in JSON.")
    #expect(error.cause is DecodingError && error == NearbyError(.protocolViolation, error.message))
    try await withPair { pair in
      let unsent = try await failure { try await pair.near.send(encoding: Double.nan) }
      #expect(unsent.cause is EncodingError)
    }
  }

  @Test func printingShowsNoInnerParts() async throws {
    let both = try configurations("alice", "bob")
    try await withPair(both) { pair in
      async let _ = pair.alice.makeSession().invite(pair.bob.ticket)
      let values: [Any] = [
        both[0], both[0].identity, TrustPolicy.custom { _ in true }, try await pair.bob.nextInvitation(),
        try await pair.near.openStream(named: "log", to: pair.bob.peer), pair.near.events,
        pair.alice.browse(),
        PeerSnapshot(nearby: [DiscoveredPeer(peer: pair.bob.peer)], connected: pair.near.connectedPeers),
      ]
      for text in values.map({ "\($0)" }) {
        #expect(!text.contains(/Nearby\w*\.|Function|instance|PRIVATE/), "\(text)")
      }
    }
  }
}
