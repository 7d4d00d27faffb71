import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

@Suite struct SecurityTests {
  @Test(arguments: [0, 1])
  func eitherSidesPinsKeepOthersOut(strictSide: Int) async throws {
    var all = try configurations("alice", "bob", "friend")
    all[strictSide].trust = .pinned([all[2].identity.id])
    try await withNodes(all) { nodes in
      let error = try await failure { try await nodes[0].makeSession().invite(try nodes[1].ticket) }
      #expect(error.code == .untrusted && !error.message.contains("bob"))
      try await nodes[2].makeSession().add(nodes[strictSide], into: nodes[strictSide].makeSession())
    }
  }

  @Test(arguments: [0, 1])
  func aCallbackJudgesTheCallersOwnCertificateChain(judge: Int) async throws {
    let scratch = try Scratch()
    let script = """
      cd \(scratch.path)
      openssl req -x509 -newkey ed25519 -nodes -keyout ca.key -out ca.pem -subj /CN=authority
      openssl req -x509 -newkey rsa:2048 -nodes -keyout own.key -out own.pem -subj /CN=device -CA ca.pem -CAkey ca.key
      for name in ca own; do openssl x509 -in $name.pem -outform DER -out $name.der; done
      openssl pkey -in own.key -pubout -outform DER | sha256sum
      """
    let made = try await TestProcess(["sh", "-ec", script]).finish()
    let chainPEM = try scratch.text("own.pem") + scratch.text("ca.pem")
    let chain = try ["own.der", "ca.der"].map { Data(try scratch.read($0)) }
    #expect(throws: NearbyError.self) { try Identity(keyPEM: scratch.text("ca.key"), chainPEM: chainPEM) }

    var all = try configurations("alice", "bob", "stranger")
    all[1 - judge].identity = try Identity(keyPEM: scratch.text("own.key"), chainPEM: chainPEM)
    all[judge].trust = .custom { $0.chain == chain }
    #expect(made.output.hasPrefix(hexadecimal(all[1 - judge].identity.id.bytes)))
    try await withNodes(all) { nodes in
      try await nodes[0].makeSession().add(nodes[1], into: nodes[1].makeSession())
      let (from, to) = judge == 0 ? (nodes[0], nodes[2]) : (nodes[2], nodes[1])
      #expect(try await failure { try await from.makeSession().invite(try to.ticket) }.code == .untrusted)
    }
  }

  @Test(arguments: [Encryption.required, .optional, .none], [Encryption.required, .optional, .none])
  func trafficIsPlainOnlyWhenOneSaysNoneAndNeitherRequiresEncryption(first: Encryption, second: Encryption)
    async throws
  {
    var both = try configurations("alice", "bob")
    both[0].encryption = first
    both[1].encryption = second
    try await withNodes(both) { nodes in
      let near = nodes[0].makeSession()
      let far = nodes[1].makeSession()
      guard Set([first, second]) != [.required, .none] else {
        #expect(try await failure { try await near.invite(try nodes[1].ticket) }.code == .encryptionMismatch)
        return
      }
      let tap = try Forwarder(to: try nodes[1].listen())
      defer { tap.stop() }
      async let invited = near.invite(
        addresses: [tap.address], expecting: nil, context: Data("the context".utf8))
      try await nodes[1].nextInvitation().accept(into: far)
      try await far.send("the question")
      _ = try await invited
      try await near.send("the answer")
      #expect(try await [near.nextText(), far.nextText()] == ["the question", "the answer"])
      let isPlain = [first, second].contains(.none)
      #expect(tap.hasSeen("the question") == isPlain && tap.hasSeen("the answer") == isPlain)
      #expect(!tap.hasSeen("the context"))
    }
  }

  @Test func bothSidesSeeOnePairingCode() async throws {
    try await withPair { pair in
      async let first = pair.near.pairingCode(with: pair.bob.peer)
      let code = try await pair.far.pairingCode(with: pair.alice.peer)
      #expect(try await first == code)
      #expect(code.count == 6 && code.allSatisfy(\.isNumber))
      #expect(try await pair.near.pairingCode(with: pair.bob.peer) == code)
    }
  }

  @Test func aRelayInTheMiddleGivesTheTwoSidesDifferentCodes() async throws {
    try await withNodes(configurations("alice", "relay", "bob")) { nodes in
      var codes: [String] = []
      for (from, to) in [(nodes[0], nodes[1]), (nodes[1], nodes[2])] {
        let near = from.makeSession()
        let far = to.makeSession()
        try await near.add(to, into: far)
        async let _ = far.pairingCode(with: from.peer)
        codes.append(try await near.pairingCode(with: to.peer))
      }
      #expect(codes[0] != codes[1])
    }
  }

  @Test func thereIsNoCodeUntilBothSidesAsk() async throws {
    try await withPair { pair in
      let error = try await failure {
        try await pair.near.pairingCode(with: pair.bob.peer, timeout: .milliseconds(300))
      }
      #expect(error.code == .timedOut)
    }
  }
}
