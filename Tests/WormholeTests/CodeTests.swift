import FerryHome
import NearbyPlatform
import Testing

@testable import FerryWormhole

@Suite struct CodeTests {
  @Test(arguments: [
    "7-guitarist-revenge", "7-Guitarist-REVENGE", "7 guitarist revenge", " 7 - guitarist - revenge\r\n",
    "7\u{2013}guitarist\u{2011}revenge", "\u{FEFF}7-guitarist\u{A0}revenge\u{200B}", "“7-guitarist-revenge”.",
    "wormhole receive 7-guitarist-revenge", "$ `ferry receive 7-guitarist-revenge`",
    "wormhole --relay-url ws://10.0.0.1:4000/v1 receive 7-guitarist-revenge",
    "Wormhole code is: 7-guitarist-revenge", "wormhole-transfer:7-guitarist-revenge",
    "<Wormhole-Transfer:7%2Dguitarist-revenge?version=0&role=follower>",
  ])
  func aCodeIsReadAsPeopleTypeIt(typed: String) throws {
    let code = try WormholeCode(typed: typed)
    #expect(code.text == "7-guitarist-revenge")
    #expect(code.nameplate == "7")
    #expect(code.server == nil)
  }

  @Test(arguments: ["", "7", "7-", "7-.", "guitarist-revenge", "x7-a", "wormhole-transfer:", "٧-a-b"])
  func otherTextIsNoCode(typed: String) {
    #expect(throws: FerryError.self) { try WormholeCode(typed: typed) }
  }

  @Test func aLinkMayNameItsServer() throws {
    let code = try WormholeCode(typed: "wormhole-transfer:7-a-b?rendezvous=wss%3A%2F%2Fbox.example%2Fv1")
    #expect(code.server?.description == "wss://box.example:443/v1")
  }

  @Test func aNewCodeHasSixteenBitsOfWords() throws {
    #expect(Set(WordList.threeSyllables).count == 256 && Set(WordList.twoSyllables).count == 256)
    let code = WormholeCode(nameplate: "12")
    #expect(try WormholeCode(typed: code.text) == code)
    #expect(code.text.split(separator: "-").count == 3)
  }

  @Test func theKeyIsThatOfOtherClients() throws {
    let first = try KeyAgreement(code: "4-purple-sausages", secret: [2])
    let second = try KeyAgreement(code: "4-purple-sausages", secret: [3])
    let expected = "acff182f4a2a65f0fa8cf19c6ddc492a6b74fdfee7e8f2433ea8b02316cf311e"
    #expect(first.key(from: second.message).map(hexadecimal) == expected)
    #expect(second.key(from: first.message).map(hexadecimal) == expected)
  }

  @Test func anotherCodeGivesAnotherKeyAndABadMessageNone() throws {
    let first = try KeyAgreement(code: "4-purple-sausages")
    let second = try KeyAgreement(code: "4-purple-sausage")
    let key = try #require(first.key(from: second.message))
    #expect(key != second.key(from: first.message))
    #expect(first.key(from: first.message) == nil)
    #expect(first.key(from: second.message.dropLast()) == nil)
    #expect(first.key(from: [0x41] + second.message.dropFirst()) == nil)
    // This point has order 4, so it is outside the group.
    #expect(first.key(from: [0x53] + [UInt8](repeating: 0, count: 32)) == nil)
  }

  @Test(arguments: [
    ("ws://box.example:4000/v1", "ws://box.example:4000/v1"),
    (" WS://Box.Example:4000/\n", "ws://box.example:4000/v1"),
    ("wss://[2001:db8::1]/a/v1", "wss://[2001:db8::1]:443/a/v1"), ("http://box.example/v1", nil),
    ("box.example:4000", nil), ("ws://box.example/v1\r\nCookie:x", nil), ("ws://wormhole=code/v1", nil),
  ])
  func aMailboxURLIsReadOrRefused(written: String, read: String?) {
    #expect(MailboxURL(written)?.description == read)
  }
}
