import FerryTestSupport
import Foundation
import Nearby
import Testing

@Suite struct IdentityTests {
  @Test func aStoredIdentityLastsIsPrivateAndSurvivesARace() async throws {
    let scratch = try Scratch()
    let path = scratch.localPath("new/folder/identity.pem")
    let ids = try await withThrowingTaskGroup(of: PeerID.self) { group in
      for _ in 0..<8 { group.addTask { try Identity.stored(at: path).id } }
      return try await group.reduce(into: Set<PeerID>()) { $0.insert($1) }
    }
    #expect(ids == [try Identity.stored(at: path).id])
    #expect(scratch.list("new/folder") == ["identity.pem"])
    #expect(try FileManager.default.attributesOfItem(atPath: "\(path)")[.posixPermissions] as? Int == 0o600)
  }

  @Test(arguments: ["", "not a key"])
  func aDamagedIdentityIsReportedAndLeftAlone(contents: String) async throws {
    let scratch = try Scratch()
    try scratch.write("identity.pem", contents)
    let error = try await failure { try Identity.stored(at: scratch.localPath("identity.pem")) }
    #expect(error.code == .identity && error.message.contains(scratch["identity.pem"]))
    #expect(try scratch.text("identity.pem") == contents)
  }

  @Test func anIdentitySurvivesAKeyringAndIsWhatTheFileHolds() throws {
    let scratch = try Scratch()
    let stored = try Identity.stored(at: scratch.localPath("key.pem"))
    #expect(try stored.pem == Data(scratch.read("key.pem")))
    #expect(try Identity(pem: stored.pem).id == stored.id)
    for damaged in [Data(), stored.pem.prefix(200), stored.pem.dropFirst(200)] {
      #expect(throws: NearbyError.self) { try Identity(pem: damaged) }
    }
  }

  @Test func aSavedPeerIsFoundAndInvitedWhateverTheCaseOfTheServiceType() async throws {
    var both = try configurations("alice", "bob")
    both[1].service = try ServiceType(both[0].service.description.uppercased())
    #expect(both[0].service == both[1].service && "\(both[0].service)" != "\(both[1].service)")
    try await withNodes(both) { nodes in
      let saved = try JSONDecoder().decode(Peer.self, from: JSONEncoder().encode(nodes[1].peer))
      let session = nodes[0].makeSession()
      #expect(try await failure { try await session.invite(saved, timeout: .zero) }.code == .unreachable)
      async let invited = session.invite(saved, timeout: patience)
      try await nodes[1].advertise()
      try await nodes[1].nextInvitation().accept(into: nodes[1].makeSession())
      #expect(try await invited == saved)
    }
  }

  @Test func anIDSurvivesBeingTyped() throws {
    let id = try Identity.generate().id
    let sloppy = id.description.lowercased().replacing("-", with: "").replacing("0", with: "o").replacing(
      "1", with: "l")
    #expect(try PeerID(sloppy) == id && id.description.hasPrefix(id.short))
    for text in ["", id.short, id.description + "0", "U" + id.description.dropFirst()] {
      #expect(throws: NearbyError.self) { try PeerID(text) }
    }
  }

  @Test(arguments: [
    ("", false), ("a", true), (String(repeating: "€", count: 21), true),
    (String(repeating: "é", count: 32), false),
  ])
  func aNameHasOneTo63Bytes(name: String, isValid: Bool) async throws {
    let configuration = try configurations(name)[0]
    #expect((try? await Node.run(configuration) { $0.peer.name }) == (isValid ? name : nil))
  }

  @Test func serviceTypesFollowTheRules() {
    for name in ["a", "ferry", "a-1", "1a", "abcdefghijklmno", "MPC-Testing"] {
      #expect(throws: Never.self) { try ServiceType(name) }
    }
    for name in ["", "123", "1-2", "-a", "a-", "a--b", "\u{212A}", "a_b", "a.b", "é", "abcdefghijklmnop"] {
      #expect(throws: NearbyError.self) { try ServiceType(name) }
    }
  }

  @Test func addressesAreReadAsPeopleWriteThem() throws {
    let forms = [
      "host": "host:9", "a.b:80": "a.b:80", "10.0.0.1": "10.0.0.1:9", "::1": "[::1]:9", "[::1]": "[::1]:9",
      "[fe80::1%eth0]:80": "[fe80::1%eth0]:80", "fe80::1%eth0": "[fe80::1%eth0]:9",
    ]
    for (text, canonical) in forms { #expect(try Address(text, defaultPort: 9).description == canonical) }
    for text in [
      "", ":80", "host:", "host:0", "host:65536", "a b", "[::1", "[", "[]", "::g", "a:b:c", "fe80::1%",
    ] {
      #expect(throws: NearbyError.self) { try Address(text, defaultPort: 9) }
    }
    #expect(throws: NearbyError.self) { try Address("host") }
  }

  @Test func aTicketSurvivesBeingCarriedAsText() async throws {
    try await withNodes(configurations("alice")) { nodes in
      let ticket = try nodes[0].ticket
      #expect(try Ticket(" \(ticket)\n".lowercased()) == ticket)
      #expect(ticket.id == nodes[0].peer.id && Set(ticket.addresses.map(\.port)) == [nodes[0].port])
      #expect(throws: NearbyError.self) { try Ticket(String(ticket.description.dropLast(8))) }
    }
  }
}
