import NearbyPlatform
import Testing

@testable import Nearby

struct PairTagTests {
  private func key(of own: Identity, for other: Identity) throws -> PairTag.Key {
    let secret = try #require(PairSecret(between: own, and: other.credentials.certificate))
    return try PairTag.Key(for: Peer(id: other.id, name: "peer"), sharing: secret)
  }

  @Test func theDerivationsMatchTheirRFCs() throws {
    // RFC 4231, case 2, and RFC 5869, case 3.
    #expect(
      hexadecimal(try hmac(Array("what do ya want for nothing?".utf8), key: Array("Jefe".utf8)))
        == "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")
    #expect(
      hexadecimal(try hkdf(Array(repeating: 0x0B, count: 22), info: []))
        == "8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d")
  }

  @Test func onlyADeviceThatATagWasMadeForRecognisesIt() throws {
    let ada = try Identity.generate()
    let bob = try Identity.generate()
    let eve = try Identity.generate()
    let tag = try #require(PairTag(text: try PairTag(of: ada.id, for: [key(of: ada, for: bob)]).text))
    #expect(try tag.owner(among: [key(of: bob, for: eve), key(of: bob, for: ada)])?.id == ada.id)
    #expect(try tag.owner(among: [key(of: eve, for: ada), key(of: eve, for: bob)]) == nil)
    #expect(try tag.owner(among: [key(of: ada, for: bob)]) == nil)
  }

  @Test func aTagsSizeHidesHowManyDevicesArePairedUpToSixteen() throws {
    let ada = try Identity.generate()
    let keys = try (0..<17).map { _ in try key(of: ada, for: .generate()) }
    let sizes = try [1, 16, 17].map { try PairTag(of: ada.id, for: Array(keys.prefix($0))).text.map(\.count) }
    #expect(sizes[0] == sizes[1] && sizes[2].count == sizes[0].count + 1)
  }

  @Test func aKeyOfAnotherKindGivesNoSecret() throws {
    #expect(try PairSecret(between: .generate(), and: Credentials.generate(.rsa2048).certificate) == nil)
  }
}
